"""Runs in the sandbox: `launch.py nvidia|amd [MODULE]` starts the module's kernel, and checks what it stored."""

import ctypes
import sys


def main(vendor: str, path: str = "") -> None:
    nvidia = vendor == "nvidia"
    try:
        driver = ctypes.CDLL("libcuda.so.1" if nvidia else "libamdhip64.so")
    except OSError as error:
        sys.exit(f"error: {'the driver' if nvidia else 'the runtime of ROCm'} does not load: {error}")

    def call(cuda: str | None, hip: str | None, *arguments: object) -> None:
        if (name := cuda if nvidia else hip) and (error := getattr(driver, name)(*arguments)):
            sys.exit(f"error: {name} returned {error}")

    context, module, kernel, address, size = (ctypes.c_void_p() for _ in range(5))
    answer, at = ctypes.c_int(), ctypes.byref
    call("cuInit", "hipInit", 0)
    call("cuDevicePrimaryCtxRetain", None, at(context), 0)
    call("cuCtxSetCurrent", None, context)
    if path:
        call("cuModuleLoad", "hipModuleLoad", at(module), path.encode())
        call("cuModuleGetFunction", "hipModuleGetFunction", at(kernel), module, b"canary")
        call("cuModuleGetGlobal_v2", "hipModuleGetGlobal", at(address), at(size), module, b"answer")
        call("cuLaunchKernel", "hipModuleLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    else:  # ROCm fills memory with a kernel of its own, which it has for each card that it supports
        call(None, "hipMalloc", at(address), size := ctypes.c_void_p(ctypes.sizeof(answer)))
        call(None, "hipMemsetD32", address, 42, ctypes.c_size_t(1))
    call("cuCtxSynchronize", "hipDeviceSynchronize")
    call("cuMemcpyDtoH_v2", "hipMemcpyDtoH", at(answer), address, size)
    if answer.value != 42:
        sys.exit(f"error: the kernel stored {answer.value}, not 42")
    print("The test kernel ran on the GPU.")


if __name__ == "__main__":
    main(*sys.argv[1:])
