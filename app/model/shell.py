"""Shell text, read by bash's grammar. Nothing here runs it, so all that it tells is a first guess."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import dropwhile, pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

OPERATORS = ("&&", "||", ";", "|")
LAUNCHER = re.compile(r"(?s)\w+=.*|time|env|exec|ccache|not|--crash|timeout|-s|\d+s?")
_BASH = Language(tree_sitter_bash.language())
_HOLDS_WORDS = {"command", "file_redirect", "herestring_redirect"}
_AROUND_WORDS = {"program", "list", "pipeline", "redirected_statement", "negated_command", "ERROR"}
_AROUND_COMMANDS = {"subshell", "compound_statement", "do_group", "for_statement", "while_statement", "if_statement"}
_VARIABLE = re.compile(r"\$\{(\w+)(?:\[[@*]\])?\}|\$(\w+)")
_LONGEST_VALUE = 1000
_DEEPEST = 3  # shells within shells


@dataclass(frozen=True)
class Command:
    """One simple command, without its quotes."""

    words: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def program(self) -> str:
        return next(dropwhile(LAUNCHER.fullmatch, self.words), "")

    def has(self, pattern: str) -> bool:
        """Whether it matches a word, or a flag with its value, as in `-x hip`."""
        return any(map(re.compile(pattern).fullmatch, (*self.words, *map(" ".join, pairwise(self.words)))))


@lru_cache(maxsize=256)
def commands_in(script: str) -> tuple[Command, ...]:
    """With the script's own variables filled in."""
    return tuple(_commands(script, {}, 0))


def lines_of(text: str) -> list[Command]:
    """For what is no shell script but may call programs, such as a CMakeLists.txt."""
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    return [Command(tuple(words)) for line in lines if (words := re.findall(r"""[^\s"'()\[\],]+""", line))]


def split_words(line: str) -> list[str]:
    """Words and operators, each as it is spelled. Parentheses, loops and comments are left out."""
    words, end = list[str](), -1
    for node in _words(_parse(line)):
        word = _text(node)
        if node.start_byte == end and word not in OPERATORS and words[-1] not in OPERATORS:
            words[-1] += word  # as in 2>&1
        else:
            words.append(word)
        end = node.end_byte
    return words


def is_valid(script: str) -> bool:
    return not _parse(script).has_error


def _parse(script: str) -> Node:
    return Parser(_BASH).parse(script.encode()).root_node


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _commands(script: str, variables: dict[str, str], depth: int) -> Iterator[Command]:
    pending = [_parse(script)]
    while pending:
        node = pending.pop()
        if node.type == "command":
            command = Command(tuple(word for child in node.named_children for word in _expand(child, variables)))
            if depth < _DEEPEST and (inner := _inner_script(command)):
                yield from _commands(inner, variables, depth + 1)
            else:
                yield command
        elif node.type == "variable_assignment":
            name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
            parts = value.named_children if value and value.type == "array" else [value]
            words = [word for part in parts for word in _expand(part, variables)]
            if "+=" in (child.type for child in node.children):
                words.insert(0, variables.get(name, ""))
            variables[name] = " ".join(words)[:_LONGEST_VALUE]
            yield Command((f"{name}={variables[name]}",))
        elif node.type == "for_statement":
            values = [word for value in node.children_by_field_name("value") for word in _expand(value, variables)]
            variables[_text(node.child_by_field_name("variable"))] = " ".join(values)[:_LONGEST_VALUE]
        elif node.type == "heredoc_body":
            yield from lines_of(_text(node))
        pending += reversed(node.named_children)


def _expand(node: Node | None, variables: dict[str, str]) -> list[str]:
    spelled = _text(node)
    if spelled.endswith('[@]}"'):  # each element of an array is a word
        spelled = spelled.strip('"')
    spelled = _VARIABLE.sub(lambda use: variables.get(use[1] or use[2], use[0]), spelled)
    if not re.search(r"""["'\\]""", spelled):
        return spelled.split()
    try:
        return shlex.split(spelled.replace("\\\n", ""))
    except ValueError:
        return [spelled]


def _inner_script(command: Command) -> str | None:
    if command.program == "eval":
        return " ".join(command.words[command.words.index("eval") + 1 :])
    if re.fullmatch(r"(?:.*/)?(?:ba)?sh", command.program):
        return next((script for flag, script in pairwise(command.words) if re.fullmatch(r"-\w*c", flag)), None)
    return None


def _words(root: Node) -> Iterator[Node]:
    pending = [(root, False)]
    while pending:
        node, is_word = pending.pop()
        if node.type in _HOLDS_WORDS | _AROUND_WORDS | _AROUND_COMMANDS:
            pending += [(child, node.type in _HOLDS_WORDS) for child in reversed(node.children)]
        elif (is_word or node.type in OPERATORS) and node.type != "comment" and not node.is_missing:
            yield node
