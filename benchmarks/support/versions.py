"""A benchmark's version, derived from all the suite code that it can reach.

asv restarts a series when its version changes. Its own hash covers the text of two methods, so it
misses an edited builder and trips on a comment. This one covers syntax trees, and follows names.
"""

import ast
import functools
import hashlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

SUITE = Path(__file__).parent.parent
PACKAGE = __name__.partition(".")[0]

# Class members that describe cases or bound their run. Parameter values are part of a case's name.
NOT_WORK = frozenset(
    {"about", "params", "param_names", "pretty_name", "size", "timeout", "version"}
    | {"multiprocess", "upstream", "variants"}
)
# Calls that give back their first argument at a case's usual size, and one for after its work.
NOT_WORK_CALLS, AFTER_WORK = frozenset({"sized", "sized_rows", "warm_ups"}), "close_buffers"
NOT_SYNTAX = frozenset({"annotation", "returns", "type_comment", "kind", "ctx"})
# For an edit that leaves the work as it was: a class's or row's new fingerprint, and its old.
SAME_WORK = {
    "a8502433569b8a56": "1f1263572acd63e8",  # envs.StepMdp
    "4b00d43ce76b4d1d": "9ebfe9487ef31e6f",  # collectors.Collector
    "17f982f3660cda94": "db2e0998814f262e",  # extended.compile_health.Counts
    "7e2da73d3dc495d5": "2c3127781c47926e",  # extended.compile_health.Cold
    "5f383341048a93d6": "8397eced9c32712f",  # extended.memory.Fill
    "41eb05add7ad4a6d": "92f616b15b8a5d6f",  # extended.memory.Backward
    "a948738a7f836244": "44b6e9971da71776",  # extended.memory.Leak
    "a851e9d4ff45232b": "eaeaf9a5dad680ec",  # extended.objectives.TQC
    "4192b9e0b8a326cc": "316a9d76d64a5489",  # extended.storage.Save
    "01ced38d3d76aa4f": "0626249b8b48b414",  # extended.storage.Load
    "76be1df4916ce612": "857da7171e5a0d16",  # losses.DQN
    "ed4f7d34a1e1e3fe": "202e1257b015837d",  # losses.SAC
    "ce2341e275fc6826": "ee69def73f167402",  # losses.REDQ
    "99af9325d041da2a": "cc766ab6ef2c9a92",  # losses.REDQDeprecated
    "234bb6df53c9103f": "5e67a85d8ad5c2b0",  # losses.TD3
    "22b83af7bcad649c": "88a53bf1d51bef5c",  # losses.CQL
    "fd0b52d8dd2dc0a1": "304f30391d01a264",  # losses.A2C
    "5c82718de921ec14": "e5680adce578f022",  # losses.PPO
    "44bb4e97325cc098": "3fc66249685bf6e0",  # losses.Reinforce
    "b807c431619d694a": "7f0f74d98236fd09",  # losses.IQL
    "fabb199959f1b254": "5e09a8996b0eea47",  # replay_buffers.Sample
    "c299bea0b8b4d771": "cad96f33aee8fa47",  # replay_buffers.Iterate
    "9a34d857f4f86e3b": "d83d69b02c64c6eb",  # replay_buffers.Populate
    "b7e6e6a8028d49ac": "bde630f06ac898a1",  # replay_buffers.ExtendAndSample
    "b067dd514b9489a0": "7850c13322285cab",  # extended.objectives.DreamerV3Value
    "cf5959fc7c65496c": "badb188f429132ef",  # extended.sampling.Sequences
    "9677dd35e14fa197": "d924cfce50d20569",  # extended.sampling.CompiledSequences
    "51b5120d1ea23c0e": "a96bdd0fea61108c",  # extended.sampling.LaneSequences
    "aafc48a96c466b66": "99c4da79ba815f83",  # extended.storage.Write
    "17d88665": "288ecd09",  # extended.loss_catalogue.Loss, DreamerActorLoss
    "660248b1": "2b75f553",  # extended.loss_catalogue.Loss, DreamerModelLoss
    "5d2e42ec": "d22be8d7",  # extended.loss_catalogue.Loss, DreamerV3ActorLoss
    "14336eba": "3d575d3f",  # extended.loss_catalogue.Loss, DreamerV3ModelLoss
    "42670f10": "0456b492",  # extended.policies.Act, CEMPlanner
    "d28c11ef": "e70eee2f",  # extended.policies.Act, MPPIPlanner
    "71a7abb0": "f5f382ea",  # extended.policies.Act, RSSMRollout
    "02d92edb": "c60f6b86",  # extended.policies.Act, RSSMRolloutV3
    "5d6741a9": "f2467903",  # extended.policies.Act, RSSMStateEstimatorV3
    "3cfadb727f5a54d8": "2cf2e56783da8458",  # extended.transform_catalogue.Step
    "913e9312aa857fad": "00e94803907eca6f",  # extended.transform_catalogue.Chain
    "02f549eb": "e6fe6279",  # extended.wrappers.Rollout, DreamerEnv
    "58323526": "417098e4",  # extended.language.Loss, CISPOLoss
    "bda5bedc": "b1ba4208",  # extended.language.Loss, DAPO
    "8635cbbe": "16af32e4",  # extended.language.Loss, DistillationLoss
    "6680882c": "81f8ae70",  # extended.language.Loss, GRPOLoss
    "d8c43a6c": "05a2f4a8",  # extended.language.Loss, SFTLoss
}
# The tables of recipes, by module and line.
_ROWS: dict[tuple[str, int], dict[str, ast.expr]] = {}


class WorkVersion:
    """The value for a benchmark class's `version` attribute."""

    def __get__(self, instance: object, owner: type) -> str:
        found = fingerprint(owner.__module__, owner.__name__)
        return SAME_WORK.get(found, found)


@functools.cache
def fingerprint(module: str, name: str) -> str:
    return _fingerprint(set(), [f"{module}.{name}"])


def recipe_fingerprint(module: str, line: int, name: str) -> str:
    """Of one row of the table of recipes at that line. A class's own leaves out all rows."""
    _tree(module)
    row = _ROWS[module, line][name]
    found = _fingerprint({_canonical(row)}, [f"{module}.{used}" for used in _names(row)])[:8]
    return SAME_WORK.get(found, found)


def _fingerprint(parts: set[str], pending: list[str]) -> str:
    seen: set[str] = set()
    while pending:
        reference = pending.pop()
        if reference not in seen:
            seen.add(reference)
            for part, references in _definitions(reference):
                parts.add(part)
                pending += references
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:16]


@functools.cache
def _definitions(reference: str) -> list[tuple[str, list[str]]]:
    """The code behind a dotted name, and what runs on the way, each with the names it uses."""
    module, *rest = reference.split(".")
    if module != PACKAGE:
        return [(reference, [])]
    modules, found = [module], []
    while rest and _source(f"{modules[-1]}.{rest[0]}"):
        modules.append(f"{modules[-1]}.{rest.pop(0)}")
    for module in modules:
        found += _statements(module, None)
    names = rest[:1] or [name for node in _tree(module).body for name in _bound(node)]
    for name in names:
        found += _statements(module, name)
        for origin in _imports(module).get(name, []):
            target = ".".join([origin, *rest[1:]])
            found.append((f"{name} is {origin}", [target]))
    return found


@functools.cache
def _statements(module: str, name: str | None) -> list[tuple[str, list[str]]]:
    """The top-level statements that bind `name`; for None, those that are there for an effect."""
    chosen = [
        node
        for node in _tree(module).body
        if not isinstance(node, ast.Import | ast.ImportFrom)
        and (name in _bound(node) if name else not _bound(node))
    ]
    if not chosen:
        return []
    return [(_canonical(chosen), [f"{module}.{used}" for used in _names(chosen)])]


@functools.cache
def _source(module: str) -> Path | None:
    stem = SUITE.joinpath(*module.split(".")[1:])
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


class _AtUsualSize(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST | None:
        match node := self.generic_visit(node):
            case ast.Call(ast.Name(name), [amount, *_]) if name in NOT_WORK_CALLS:
                return amount
            case ast.Expr(ast.Call(ast.Name(name))) if name == AFTER_WORK:
                return None
            case ast.Assign([ast.Name(target)], ast.Name(value)) if target == value:
                return None
        return node


@functools.cache
def _tree(module: str) -> ast.Module:
    """A module's syntax without its docstrings, its `NOT_WORK` members and its recipes."""
    source = _source(module)
    tree = ast.parse(source.read_bytes() if source else "")
    _AtUsualSize().visit(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("Recipes"), [ast.Dict(keys, rows)]):
                names = (ast.literal_eval(key) for key in keys if key)
                _ROWS[module, node.lineno], node.args = dict(zip(names, rows, strict=True)), []
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (isinstance(statement, ast.Expr) and type(statement.value) is ast.Constant)
                and not (isinstance(node, ast.ClassDef) and NOT_WORK & set(_bound(statement)))
            ]
    return tree


@functools.cache
def _imports(module: str) -> dict[str, list[str]]:
    """For each imported name, at any depth of the module, the dotted names it may stand for."""
    source = _source(module)
    package = module if source and source.name == "__init__.py" else module.rpartition(".")[0]
    origins: dict[str, list[str]] = {}
    for node in ast.walk(_tree(module)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                origins.setdefault(alias.asname or top, []).append(
                    alias.name if alias.asname else top
                )
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if alias.name == "*":
                    raise ValueError(f"{module}: `import *` hides what a case uses. Name each one.")
                origins.setdefault(alias.asname or alias.name, []).append(f"{base}.{alias.name}")
    return origins


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    # Newer Pythons add fields that are empty in this code; leaving those out keeps versions stable.
    return [
        (field, value)
        for field, value in ast.iter_fields(node)
        if field not in NOT_SYNTAX and value is not None and value != []
    ]


def _canonical(node: object) -> str:
    if isinstance(node, ast.AnnAssign):
        node = ast.Assign([node.target], node.value) if node.value else None
    if isinstance(node, list):
        return f"[{','.join(map(_canonical, node))}]"
    if isinstance(node, ast.AST):
        fields = ",".join(f"{field}={_canonical(value)}" for field, value in _fields(node))
        return f"{type(node).__name__}({fields})"
    return ascii(node)


def _names(node: object) -> Iterator[str]:
    """Every name that the code mentions, with the attributes that follow it."""
    if isinstance(node, list):
        for item in node:
            yield from _names(item)
    elif isinstance(node, ast.AST):
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name):
            yield ast.unparse(node)
        else:
            yield from _names([value for _, value in _fields(node)])
