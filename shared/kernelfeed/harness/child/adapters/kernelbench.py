"""KernelBench: two models, built from one seed so that their weights agree, and never copied."""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.nn.modules import module as hooks

from kernelfeed.harness.child import draws, tensors
from kernelfeed.harness.child.adapters import Adapter, Function
from kernelfeed.harness.child.precision import Survey, converted
from kernelfeed.harness.child.tensors import Inputs, Outputs
from kernelfeed.harness.child.wire import KernelError, Message, no_room

# Its harness's. A solution may count on it, and weights need be no secret.
_WEIGHTS_SEED = 42
_PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


class KernelBench(Adapter):
    def __init__(self, problem: Message, device: torch.device) -> None:
        super().__init__(problem, device)
        torch.set_grad_enabled(False)
        overrides = problem["parameters"]
        self._dtype = _PRECISIONS[overrides.get("precision", "fp32")]
        self._module = _run_with(Path("reference.py").absolute(), overrides)
        # From the reference's name for a constant parameter to this model's.
        self._own_names: dict[str, str] = {}
        self._redrawn_for: int | None = None
        self._outputs: list[Message] = []

    def load_reference(self) -> None:
        self._class = self._module.Model

    def namespace(self) -> Message:
        """From a second run of the file, so that a solution has no hold on what makes inputs."""
        module = _run_with(Path("reference.py").absolute(), self.problem["parameters"])
        return {name: value for name, value in vars(module).items() if not name.startswith("__")}

    def load_kernel(self, module: object, entry_point: str) -> None:
        self._class = getattr(module, entry_point)

    def begin_reference(self, case: Message, seed: int) -> None:
        self._require_room(case["room"])
        self._function = self._model = self._build()
        mode = draws.Draws(seed)
        made = self._draw(mode)
        inputs = [
            {"name": name, "type": "random", "shape": list(getattr(value, "shape", ()))}
            | {"kind": origin.kind if (origin := mode.origin(value)) else None}
            for name, value in zip(_argument_names(self._model, len(made)), made, strict=True)
        ]
        self.case = case | {"inputs": inputs, "constants": _constants(self._model)}
        self._own_names = {name: name for name in self.case["constants"]}

    def facts(self) -> Message:
        known = {name: self.case[name] for name in ("inputs", "constants")}
        return known | {"outputs": self._outputs}

    def begin_kernel(self, case: Message) -> Message:
        self.case = case
        self._function = self._model = self._build()
        self._own_names = _corresponding(case["constants"], _constants(self._model))
        return {"corresponding": list(self._own_names)}

    def make_inputs(self, seed: int, probe: Message | None, custom: Inputs) -> Inputs:
        probe, generator = probe or {}, torch.Generator().manual_seed(seed)
        if "redraws" not in probe:
            self._function, self._redrawn_for = self._model, None
        elif self._redrawn_for != seed:
            self._function, self._redrawn_for = self._redrawn(probe["redraws"], seed), seed
        names = (spec["name"] for spec in self.case["inputs"])
        inputs = dict(zip(names, self._draw(draws.Draws(seed)), strict=True))
        for name in probe.get("centres", ()):
            draws.changed(inputs[name], "centred", generator)
        for name, change in probe.get("changes", {}).items():
            draws.changed(inputs[name], change, generator)
        return {name: self._cast(value) for name, value in inputs.items()}

    def probes(self, seed: int) -> list[Message]:
        """Its inputs lie in [0, 1), where a ReLU does nothing. So every probe has both signs."""
        specs = {spec["name"]: spec for spec in self.case["inputs"] if draws.is_free(spec["name"])}
        centres = [name for name, spec in specs.items() if spec["kind"] == "uniform"]
        kinds = {n: "normal" for n, spec in specs.items() if spec["kind"] in ("normal", "uniform")}
        probes = draws.probes_for(kinds, {name: spec["shape"] for name, spec in specs.items()})
        if not centres:
            return probes
        centred = draws.probe("centred", dict.fromkeys(centres, "centred"))
        probes = [
            probe | {"says": f"{centred['says']}, and {probe['says']}"[:200]} for probe in probes
        ]
        return [probe | {"centres": centres} for probe in (centred | {"changes": {}}, *probes)]

    def function(self) -> Function:
        """The reference is also run in other precisions, and torch wants its weights in them."""
        model, dtype = self._function, torch.get_default_dtype()
        if dtype == torch.float32 or self._class is not self._module.Model:
            return model
        assert isinstance(model, torch.nn.Module)
        named = (*model.named_parameters(), *model.named_buffers())
        state = {name: converted(tensor, dtype) for name, tensor in named}
        return lambda *arguments: torch.func.functional_call(model, state, arguments)

    def outputs(self, result: object) -> tuple[Outputs, Any]:
        if not (self._outputs or self.case["outputs"]):
            count = len(result) if isinstance(result, tuple | list) else 0
            names = [f"tensor[{index}]" for index in range(count)] or ["tensor"]
            self._outputs = [{"name": name, "dtype": None} for name in names]
        return tensors.named_outputs(result, self._outputs or self.case["outputs"]), None

    def _draw(self, mode: draws.Draws) -> list[Any]:
        """On the device: its harness draws on the host, which takes seconds for each gigabyte."""
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            with ExitStack() as stack:
                if self.device.type != "cpu":
                    stack.enter_context(self.device)
                return list(mode.run(self._module.get_inputs))
        finally:
            torch.set_default_dtype(default)
            # Nothing reseeds between its two models, so dropout must not agree here either.
            torch.seed()

    def _cast(self, value: Any) -> Any:
        """Its harness casts class labels too, and then cannot run the problems that have them."""
        if not isinstance(value, torch.Tensor):
            return value
        is_cast = value.is_floating_point() or value.dtype == torch.bool
        return value.to(self.device, self._dtype if is_cast else None)

    def _construct(self) -> Any:
        torch.manual_seed(_WEIGHTS_SEED)
        arguments = [self._cast(value) for value in self._module.get_init_inputs()]
        torch.manual_seed(_WEIGHTS_SEED)
        return self._class(*arguments)

    def _build(self) -> torch.nn.Module:
        model: torch.nn.Module = self._construct().to(device=self.device, dtype=self._dtype)
        return model

    def _redrawn(self, names: list[str], seed: int) -> Function:
        """A new model. Its constructor may fold or convert its weights, so they change first."""
        values = {}
        for number, name in enumerate(names):
            constant = self.case["constants"][name]
            generator = torch.Generator().manual_seed(seed ^ number)
            drawn = draws.changed(torch.empty(constant["shape"]), constant["kind"], generator)
            values[self._own_names[name]] = drawn
        with _set_on_registration(self._class, values):
            model = self._construct()
        if _assign(model.named_parameters(), values) and _holds_other_tensors(model):
            raise KernelError("incomplete_evidence", "It may have kept a copy of its weights.")
        redrawn: Function = model.to(device=self.device, dtype=self._dtype)
        return redrawn

    def _require_room(self, room: int) -> None:
        """Tried on the meta device, which has shapes and no memory. Not all code runs there."""
        held, survey = [], Survey()
        with suppress(Exception), torch.device("meta"):
            inputs = list(self._module.get_inputs())
            held += inputs
            model = self._class(*self._module.get_init_inputs())
            # The audit builds a second model.
            held += [*model.state_dict().values()] * 2
            with survey:
                held += [model(*inputs)] * 2
        elements = sum(value.numel() for value in held if isinstance(value, torch.Tensor))
        if (needed := (elements + survey.largest) * self._dtype.itemsize) > room:
            raise no_room("It needs", needed, room)


def _run_with(file: Path, overrides: Message) -> ModuleType:
    """Each override follows the name's own assignment, so that what derives from it changes too."""
    tree = ast.parse(file.read_bytes())
    statements, tree.body = tree.body, []
    for statement in statements:
        tree.body.append(statement)
        nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for name in stored & overrides.keys():
            value = overrides[name]
            as_tuple = (
                f"{tuple(value)} if isinstance({name}, tuple) else " if type(value) is list else ""
            )
            tree.body += ast.parse(f"{name} = {as_tuple}{value!r}").body
    module = sys.modules["reference"] = ModuleType("reference")
    module.__file__ = str(file)
    exec(compile(tree, file, "exec"), vars(module))
    return module


def _argument_names(model: torch.nn.Module, count: int) -> list[str]:
    parameters = inspect.signature(model.forward).parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*named[:count], *(f"input[{index}]" for index in range(len(named), count))]


def _constants(model: torch.nn.Module) -> Message:
    """The parameters that are all ones or all zeros, which a kernel could leave out unseen."""
    found = {}
    for name, parameter in model.named_parameters():
        for kind, value in (("ones", 1), ("zeros", 0)):
            starts_so = parameter.numel() and parameter.flatten()[0] == value
            if starts_so and parameter.is_floating_point() and (parameter == value).all():
                found[name] = {"kind": kind, "shape": [n for n in parameter.shape if n != 1]}
    return found


def _corresponding(theirs: Message, own: Message) -> dict[str, str]:
    """By name; or else where each model has just one other parameter of that shape and value."""
    pairs = {name: name for name in theirs if own.get(name) == theirs[name]}
    alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, constants in enumerate((theirs, own)):
        for name in constants.keys() - pairs.keys():
            alike[str(constants[name])][side].append(name)
    return pairs | {a[0]: b[0] for a, b in alike.values() if len(a) == len(b) == 1}


@contextmanager
def _set_on_registration(root: type, values: dict[str, torch.Tensor]) -> Iterator[None]:
    def on_parameter(owner: object, name: str, parameter: Any) -> None:
        if type(owner) is root:
            _assign([(name, parameter)], values)

    def on_module(owner: object, name: str, module: Any) -> None:
        if type(owner) is root and module is not None:
            _assign(module.named_parameters(name), values)

    with (
        hooks.register_module_parameter_registration_hook(on_parameter),
        hooks.register_module_module_registration_hook(on_module),
    ):
        yield


def _assign(parameters: Any, values: dict[str, torch.Tensor]) -> bool:
    """Whether any of them had other values."""
    changed = False
    for name, parameter in parameters:
        if name in values:
            wanted = values[name].to(parameter).view(parameter.shape)
            changed = changed or not torch.equal(parameter, wanted)
            parameter.data.copy_(wanted)
    return changed


def _holds_other_tensors(model: torch.nn.Module) -> bool:
    attributes = (value for module in model.modules() for value in vars(module).values())
    buffers = (name for name, _ in model.named_buffers() if not name.endswith(_STATISTICS))
    return any(isinstance(value, torch.Tensor) for value in attributes) or any(buffers)


ADAPTER = KernelBench
