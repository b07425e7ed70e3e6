#include "tests/unit/test.h"

#include "base/text.h"
#include "builder/sequence/sites.h"

#define LAUNCH(kernel)                       \
    "call i32 @hipLaunchKernel(ptr @" kernel \
    ", i64 1, i32 1, i64 1, i32 1, ptr %args, i64 0, ptr null)\n"

/* Reads a function in which `between` stands between launches of a and of b. */
static void read_function(struct sites *sites, const char *between)
{
    SCOPED_TEXT *listing =
        xasprintf("\ndefine void @f(ptr dereferenceable(16) %%this, ptr %%data, i1 %%maybe) {\n"
                  "  %%args = alloca [1 x ptr], align 8\n  %%local = alloca i32, align 4\n"
                  "  %%status = %s%s\n  br label %%second\n\nsecond:\n  %s  ret void\n\n"
                  "failure:\n  call void @abort()\n  unreachable\n}\n",
                  LAUNCH("a"), between, LAUNCH("b"));
    sites_read(sites, listing);
    assert_true(sites->count >= 2);
    assert_string_equal(sites->items[0].kernel, "a");
    assert_string_equal(sites->items[sites->count - 1].obstacle, "the function may return");
}

TEST(arithmetic_on_the_hosts_own_variables_and_checks_of_success_may_lie_between)
{
    static const char *const harmless[] = {
        "",
        "  %n = load i32, ptr %local\n  %m = add nsw i32 %n, 1\n  store i32 %m, ptr @count",
        "  %at = getelementptr inbounds i8, ptr %this, i64 8\n  %alpha = load float, ptr %at",
        "  %buffer = load ptr, ptr %data, align 8, !tbaa !3",
        "  %ok = icmp eq i32 %status, 0\n  br i1 %ok, label %on, label %failure\n\non:",
        "  %e = tail call i32 @hipGetLastError()\n  %bad = icmp ne i32 %e, 0\n"
        "  br i1 %bad, label %failure, label %on\n\non:",
        "  %e = invoke i32 @hipPeekAtLastError()\n          to label %on unwind label "
        "%failure\n\non:",
        "  br i1 %maybe, label %second, label %on\n\non:\n  %x = call i32 @llvm.smax.i32(i32 1, "
        "i32 2)",
    };
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++) {
        SCOPED(sites) sites = {0};
        read_function(&sites, harmless[i]);
        assert_ptr_equal(sites.items[0].next, &sites.items[1]);
    }
}

TEST(all_else_keeps_a_launch_from_being_held)
{
    static const char *const cases[][2] = {
        {"  call i32 @hipDeviceSynchronize()", "calls hipDeviceSynchronize"},
        {"  call void %data(ptr @llvm.assume)", "calls a function"},
        {"  call void asm sideeffect \"call @llvm.assume(\", \"\"()", "calls a function"},
        {"  call void @llvm.trap()", "calls llvm.trap"},
        {"  call void @llvm.memcpy.p0.p0.i64(ptr %local, ptr %data, i64 4, i1 false)",
         "llvm.memcpy"},
        {"  %x = load float, ptr %data", "through a pointer"},
        {"  %p = load ptr, ptr %this\n  %x = load i32, ptr %p", "through a pointer"},
        {"  store ptr %local, ptr %data", "through a pointer"},
        {"  store atomic i32 1, ptr %local release, align 4", "volatile or atomic"},
        {"  %x = load volatile ptr, ptr @flag", "volatile or atomic"},
        {"  %x = atomicrmw add ptr %local, i32 1 seq_cst", "'atomicrmw'"},
        {"  fence seq_cst", "'fence'"},
        {"  br i1 %maybe, label %failure, label %on\n\non:", "calls abort"},
        {"  %ok = icmp eq i32 %status, 1\n  br i1 %ok, label %on, label %failure\n\non:",
         "calls abort"},
        {"  br label %loop\n\nloop:\n  br i1 %maybe, label %loop, label %on\n\non:", "may loop"},
        {"  br i1 %maybe, label %second, label %on\n\non:\n  " LAUNCH("c"), "depends on the host"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(sites) sites = {0};
        read_function(&sites, cases[i][0]);
        assert_null(sites.items[0].next);
        assert_contains(sites.items[0].obstacle, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            arithmetic_on_the_hosts_own_variables_and_checks_of_success_may_lie_between),
        cmocka_unit_test(all_else_keeps_a_launch_from_being_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
