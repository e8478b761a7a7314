// glibc 2.41 offers _Float128 to clang in device code too, where older clangs reject it, and with it most system headers.
#pragma GCC system_header
#include <features.h>
#pragma push_macro("__glibc_clang_prereq")
#if defined __NVPTX__ || defined __AMDGCN__
#undef __glibc_clang_prereq
#define __glibc_clang_prereq(major, minor) 0
#endif
#include_next <bits/floatn.h>
#pragma pop_macro("__glibc_clang_prereq")
