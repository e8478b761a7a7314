"""Alive2 prints IR in a dialect of its own, which LLVM cannot read."""

import re

_SIGN = re.compile(r"(?m)^(?:#\d+|%[\w.]+):$|%#\d")
_INTRINSICS = "[su]m(?:in|ax)|abs|ctpop|ctlz|cttz|bswap|bitreverse|fsh[lr]|[su](?:add|sub|shl)_sat"
_CALL = re.compile(rf"= ({_INTRINSICS}) (i\d+) (.*)")
_CONSTANT = re.compile(r"(?<= )(?<!align )\d{1,40}(?=,|$)")


def as_llvm(text: str) -> str:
    """Any other text stays as it is."""
    if not _SIGN.search(text):
        return text
    declared: dict[str, None] = {}

    def call(found: re.Match[str]) -> str:
        name, kind = f"@llvm.{found[1].replace('_', '.')}.{found[2]}", found[2]
        values = [value.split()[-1] for value in found[3].split(",") if value.strip()]
        kinds = [kind, "i1"] if found[1] in ("abs", "ctlz", "cttz") else [kind] * len(values)
        declared[f"declare {kind} {name}({', '.join(kinds)})"] = None
        arguments = (_with_signed_constants(f"{each} {value}") for each, value in zip(kinds, values, strict=False))
        return f"= call {kind} {name}({', '.join(arguments)})"

    text = re.sub(r"(?m)^%(?=[\w.#]+:$)", "", text).replace("nsw nuw", "nuw nsw")
    text = re.sub(r"(?m)(?:^|(?<=%))#(?=\d)", "n.", text)
    text = _CALL.sub(call, "\n".join(map(_with_signed_constants, text.split("\n"))))
    text, assumptions = re.subn(r"(?m)^( +)assume (i1 \S+)$", r"\1call void @llvm.assume(\2)", text)
    if assumptions:
        declared["declare void @llvm.assume(i1)"] = None
    return "\n".join([text, *declared])


def _with_signed_constants(line: str) -> str:
    def signed(found: re.Match[str]) -> str:
        kinds = re.findall(r"\bi(\d{1,3})\b", line[: found.start()])
        width, value = int(kinds[-1]) if kinds else 0, int(found[0])
        if width == 1:
            return "true" if value else "false"
        return str(value - (1 << width) if width and value >> (width - 1) == 1 else value)

    return _CONSTANT.sub(signed, line[:2000])
