@INCLUDE@
static __global__ void nothing() {}

@SIGNATURE@
{
    nothing<<<1, 1, 0, @STREAM@>>>();
    return hipGetLastError();
}
