"""A line of bash as its words and operators, by bash's grammar."""

from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

OPERATORS = ("&&", "||", ";", "|")
_BASH = Language(tree_sitter_bash.language())
_HOLDS_WORDS = {"command", "file_redirect", "herestring_redirect"}
_AROUND_WORDS = {"program", "list", "pipeline", "redirected_statement", "negated_command", "ERROR"}
_AROUND_COMMANDS = {"subshell", "compound_statement", "do_group", "for_statement", "while_statement", "if_statement"}


def split_words(line: str) -> list[str]:
    """Each as it is spelled. Parentheses, loops and comments are left out, and so is what does not parse."""
    text, words, end = line.encode(), list[str](), -1
    for node in _words(Parser(_BASH).parse(text).root_node):
        word = text[node.start_byte : node.end_byte].decode()
        if node.start_byte == end and word not in OPERATORS and words[-1] not in OPERATORS:
            words[-1] += word  # as in 2>&1
        else:
            words.append(word)
        end = node.end_byte
    return words


def is_valid(script: str) -> bool:
    return not Parser(_BASH).parse(script.encode()).root_node.has_error


def _words(root: Node) -> Iterator[Node]:
    pending = [(root, False)]
    while pending:
        node, is_word = pending.pop()
        if node.type in _HOLDS_WORDS | _AROUND_WORDS | _AROUND_COMMANDS:
            pending += [(child, node.type in _HOLDS_WORDS) for child in reversed(node.children)]
        elif (is_word or node.type in OPERATORS) and node.type != "comment" and not node.is_missing:
            yield node
