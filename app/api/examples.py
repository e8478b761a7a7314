"""The requests that the OpenAPI document shows."""

from fastapi.openapi.models import Example

JOBS: dict[str, Example] = {
    "crash": {
        "summary": "A crash, learned from the bad end",
        "value": {
            "good": "17",
            "bad": "18",
            "command": "opt -passes=instcombine -S repro.ll",
            "files": {"repro.ll": "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n"},
        },
    },
    "offload": {
        "summary": "A wrong result on a GPU",
        "value": {
            "title": "A reduction gives the wrong sum",
            "command": "clang -O2 -fopenmp --offload-arch=sm_80 repro.c -o repro",
            "run": "./repro",
            "gpu": ["sm_80"],
            "bad_when": [{"output": ["wrong sum"]}],
            "files": {"repro.c": "int main(void) { return 0; }\n"},
        },
    },
}
CHANGES: dict[str, Example] = {
    "overrule": {"summary": "Leave a commit out", "value": {"overrule": {"1a2b3c4d5e6f": "skip"}}},
    "fix": {"summary": "Search for the fix", "value": {"find": "fix"}},
}
REPORTS: dict[str, Example] = {
    "markdown": {
        "summary": "An issue's text",
        "value": {
            "title": "[InstCombine] Crash since LLVM 18",
            "body": "```llvm\ndefine void @f() {\n  ret void\n}\n```\n`opt -passes=instcombine a.ll` crashes.",
            "offline": True,
        },
    }
}
