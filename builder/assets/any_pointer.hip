
// A kernel may call an element's type by another name than gaia_launch does, as with long long.
struct gaia_pointer {
    void *address;
    template <class T> operator T *() const { return (T *)address; }
};

