"""Makes the mutants of a C file: each fixed operator at every place where it applies."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

# Matches what is not code first, so that nothing inside it is taken for a token.
TOKEN = re.compile(
    r"""(?P<skip> /\*.*?\*/ | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
                | ^\#(?!define)[^\n]* | ^_Static_assert.*?\);$ )
      | \w+ | <<= | >>= | << | >> | -> | && | \|\| | \+\+ | -- | [-+*/%&|^<>=!]= | [^\s\\]""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
NUMBER = re.compile(r"(0x[0-9a-f]+|\d+)(U?)")
DEFINITION = re.compile(r"^(?:#define (\w+)|(?:\w[^\n(=]*?)?(\w+)(?:\(|(?:\[\w*\])? [={])|} (\w+))", re.MULTILINE)
DECLARATION = re.compile(r"\w+[\s*]+\w")

# These are binary operators only with a space on each side, as clang-format writes them.
BINARY = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "&&": "||", "||": "&&",
    "&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<",
    "+": "-", "-": "+", "*": "/", "/": "*", "%": "/",
    "&=": "|=", "|=": "&=", "^=": "|=", "+=": "-=", "-=": "+=",
}  # fmt: skip
OTHER = {"!": "", "~": "", "++": "--", "--": "++", "true": "false", "false": "true"}

Token = re.Match[str]
Edit = tuple[int, int, str]  # the start and end of some text, and what replaces it


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    name: str  # says what changed where, and outlasts changes to other lines
    edit: Edit

    def apply(self, text: str) -> str:
        start, end, replacement = self.edit
        return text[:start] + replacement + text[end:]


def token_edits(text: str, token: Token) -> Iterator[Edit]:
    start, end = token.span()
    if token[0] in BINARY and text[start - 1].isspace() and text[end].isspace():
        yield start, end, BINARY[token[0]]
    elif token[0] in OTHER:
        yield start, end, OTHER[token[0]]
    elif number := NUMBER.fullmatch(token[0]):
        value = int(number[1], 0) + 1
        yield start, end, (hex(value) if "x" in number[1] else str(value)) + number[2]


def closing(tokens: list[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index][0] == "(") - (tokens[index][0] == ")")
        if not depth:
            return index
    raise ValueError("a parenthesis is not closed")


def condition_edits(tokens: list[Token], index: int) -> Iterator[Edit]:
    if tokens[index][0] == "if":
        start, end = tokens[index + 1].end(), tokens[closing(tokens, index + 1)].start()
        yield start, end, "true"
        yield start, end, "false"


def deletion_edits(text: str, tokens: list[Token], index: int) -> Iterator[Edit]:
    """Deletes a call, an assignment, or a jump that has no value."""
    token = tokens[index]
    indent = text[text.rfind("\n", 0, token.start()) + 1 : token.start()]
    if not indent or indent.strip("\t") or tokens[index - 1][0] not in (";", "{", "}", ")", ":", "else"):
        return
    end = next((later.end() for later in tokens[index:] if later[0] == ";"), token.end())
    statement = text[token.start() : end]
    is_jump = statement in ("break;", "continue;", "return;")
    is_effect = re.match(r"\*?\w+(\(\w+\))?(\[[^\]]*\]|(->|\.)\w+)*(\(| [-+|&^]?= |\+\+|--)", statement)
    if is_jump or (is_effect and not DECLARATION.match(statement)):
        yield token.start(), end, ";"


def describe(text: str, edit: Edit) -> str:
    """The edit's lines, with [old => new] in its place."""
    start, end, replacement = edit
    before = text[text.rfind("\n", 0, start) + 1 : start]
    after = text[end : text.index("\n", end)]
    return " ".join(f"{before}[{text[start:end]} => {replacement}]{after}".split())


def mutants_of(path: str, text: str) -> Iterator[Mutant]:
    tokens = [token for token in TOKEN.finditer(text) if not token["skip"]]
    definitions = [(match.start(), match[1] or match[2] or match[3]) for match in DEFINITION.finditer(text)]
    seen: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        for edit in (*token_edits(text, token), *condition_edits(tokens, index), *deletion_edits(text, tokens, index)):
            owner = max((found for found in definitions if found[0] <= edit[0]), default=(0, ""))[1]
            name = f"{path} {owner}: {describe(text, edit)}"
            seen[name] += 1
            suffix = f" ({seen[name]})" if seen[name] > 1 else ""
            yield Mutant(path, text.count("\n", 0, edit[0]) + 1, name + suffix, edit)
