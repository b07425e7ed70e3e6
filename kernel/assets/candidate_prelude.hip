@INCLUDES@
extern "C" void *gaia_scratch(size_t bytes, hipStream_t stream);
#define GAIA_SCRATCH_SCOPE
// An unused <iostream> shall cost no constructor: this makes its one static object a declaration.
#define __ioinit __ioinit()
// Since GCC 13 it has a line of assembly instead, which this leaves out.
#undef _GLIBCXX_SYMVER_GNU

// What the thunk needs to call gaia_launch with the candidate's own types.
namespace gaia_thunk {

struct missing {};

template <int I, class... P> struct nth { using type = missing; };
template <class T, class... P> struct nth<0, T, P...> { using type = T; };
template <int I, class T, class... P> struct nth<I, T, P...> : nth<I - 1, P...> {};

template <class T> struct bare { using type = T; };
template <class T> struct bare<const T &> { using type = T; };

template <class... P> struct parameters {
    static constexpr int count = sizeof...(P);
    template <int I> using at = typename bare<typename nth<I, P...>::type>::type;
};
template <class... P> parameters<P...> parameters_of(hipError_t (*)(P...));

// 'f' for float and double, 'i' for integers, and 0 for any other type.
template <class T> constexpr char kind = std::is_floating_point<T>::value ? 'f'
                                         : std::is_integral<T>::value     ? 'i'
                                                                          : 0;

template <class T, size_t Size, size_t Align, char Kind>
constexpr bool is_value = !std::is_pointer<T>::value && sizeof(T) == Size && alignof(T) <= Align &&
                          (!Kind || !kind<T> || kind<T> == Kind);

template <class T, size_t Size, size_t Align, char Kind> constexpr bool points_to() {
    using element = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (!std::is_pointer<T>::value)
        return false;
    else if constexpr (std::is_void<element>::value)
        return true;
    else
        return is_value<std::remove_all_extents_t<element>, Size, Align, Kind> ||
               is_value<element, Size, Align, Kind>;
}

} // namespace gaia_thunk
