
// Scratch memory comes from the caller, who knows when the stream is done with it.
static void *(*gaia_allocator)(size_t bytes);

extern "C" void gaia_set_allocator(void *(*allocator)(size_t))
{
    gaia_allocator = allocator;
}

extern "C" void *gaia_scratch(size_t bytes, hipStream_t)
{
    return gaia_allocator(bytes);
}
