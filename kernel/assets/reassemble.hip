// Puts argument I of a function together from the parameters that it was taken apart into.
template <int I, class T, class... P> struct gaia_nth : gaia_nth<I - 1, P...> {};
template <class T, class... P> struct gaia_nth<0, T, P...> { using type = T; };
template <class M> struct __attribute__((packed, may_alias)) gaia_member { M value; };

template <class T> struct gaia_whole {
    alignas(T) unsigned char bytes[sizeof(T)] = {};

    template <class M> __host__ __device__ __forceinline__ gaia_whole &with(int offset, M member)
    {
        reinterpret_cast<gaia_member<M> *>(bytes + offset)->value = member;
        return *this;
    }
    __host__ __device__ __forceinline__ T &get() { return *reinterpret_cast<T *>(bytes); }
};

// A reference that is no parameter is never read, but must still refer to something.
template <class T> struct gaia_whole<T &> {
    alignas(T) unsigned char spare[sizeof(T)];
    const volatile void *target = nullptr;
    bool is_given = false;

    __host__ __device__ __forceinline__ gaia_whole &with(int, const volatile void *address)
    {
        target = address;
        is_given = true;
        return *this;
    }
    __host__ __device__ __forceinline__ T &get() { return *(T *)(is_given ? target : spare); }
};

template <int I, class... P>
__host__ __device__ gaia_whole<typename gaia_nth<I, P...>::type> gaia_argument(void (*)(P...));

