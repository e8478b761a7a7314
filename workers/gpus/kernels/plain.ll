; Typed pointers, because LLVM 13 reads no others and later versions still accept them.
@answer = addrspace(1) externally_initialized global i32 0

define KERNEL void @canary() {
  store i32 42, i32 addrspace(1)* @answer
  ret void
}
