
{
@GEOMETRY@    @KERNEL@<<<@SIZES@, @STREAM@>>>(@ARGUMENTS@);
    return hipGetLastError();
}
