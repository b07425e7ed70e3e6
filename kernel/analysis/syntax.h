#ifndef GAIA_KERNEL_ANALYSIS_SYNTAX_H
#define GAIA_KERNEL_ANALYSIS_SYNTAX_H
struct kernel_syntax;
void kernel_syntax_free(struct kernel_syntax *syntax);
#endif
