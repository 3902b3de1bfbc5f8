"""Problems given as a definition: a `run` function, and tensors declared by shape and dtype."""

import importlib
import sys
from pathlib import Path

import torch

from kernelfeed.harness.child import draws
from kernelfeed.harness.child.adapters import Adapter, random_inputs
from kernelfeed.harness.child.precision import DEFAULT_P
from kernelfeed.harness.child.tensors import Inputs, fingerprints
from kernelfeed.harness.child.wire import KernelError, Message


class Definition(Adapter):
    def load_reference(self) -> None:
        sys.path.insert(0, str(Path.cwd()))
        module, maker = importlib.import_module("reference"), self.problem["custom_inputs"]
        self._function = module.run
        self._make_custom = getattr(module, maker) if maker else None

    def begin_reference(self, case: Message, seed: int) -> None:
        self.case = case
        self._origins: dict[str, draws.Origin] = {}

    def custom(self, seed: int, probe: Message | None) -> Inputs:
        """Those that only the definition's own function can make."""
        inputs, changes = self.case["inputs"], probe["changes"] if probe else {}
        wanted, maker = self._named("custom"), self._make_custom
        if not (wanted and maker):
            return {}
        scalars = {spec["name"]: spec["value"] for spec in inputs if spec["type"] == "scalar"}
        origins = self._origins
        mode = draws.Draws(seed, {origins[n].number: c for n, c in changes.items() if n in origins})
        made = mode.run(lambda: maker(self.case["axes"] | scalars, self.device))
        if missing := [name for name in wanted if name not in made]:
            raise KernelError("invalid_reference", f"It made no input called {missing[0]}.")
        if not probe:
            self._origins = {name: found for name in wanted if (found := mode.origin(made[name]))}
        for name in changes.keys() & (set(wanted) - origins.keys()):
            generator = torch.Generator().manual_seed(seed)
            made[name] = draws.changed(made[name].clone(), changes[name], generator)
        return {name: made[name] for name in wanted}

    def make_inputs(self, seed: int, probe: Message | None, custom: Inputs) -> Inputs:
        generator, values = torch.Generator(self.device).manual_seed(seed), {}
        changes = probe["changes"] if probe else {}
        for spec in self.case["inputs"]:
            name = spec["name"]
            if spec["type"] == "scalar":
                values[name] = spec["value"]
            elif spec["type"] == "custom":
                values[name] = custom[name]
            else:
                if spec["type"] == "safetensors":
                    tensor = self.stored[name].clone()
                else:
                    tensor = random_inputs.draw(spec, generator, self.case["op_type"])
                tensor = draws.changed(tensor, changes.get(name), generator)
                values[name] = tensor.item() if spec["shape"] is None else tensor
        return values

    def probes(self, seed: int) -> list[Message]:
        specs = {spec["name"]: spec for spec in self.case["inputs"]}
        kinds = {name: random_inputs.kind(specs[name]) for name in self._named("random")}
        kinds |= {name: origin.kind for name, origin in self._origins.items()}
        # Stored values were captured from a model, so those of both signs are activations.
        stored = ((name, self.stored[name]) for name in self._named("safetensors"))
        floats = {name: tensor for name, tensor in stored if tensor.dtype in DEFAULT_P}
        kinds |= {n: "normal" for n, t in floats.items() if draws.has_both_signs(t)}
        custom = {} if self._origins else self.custom(seed, None)
        untraced = [n for n, v in custom.items() if getattr(v, "dtype", None) in DEFAULT_P]
        if len(untraced) == 1 and draws.has_both_signs(custom[untraced[0]]):
            # Its draw was not seen, but no other float can have been derived from it.
            kinds[untraced[0]] = "normal"
        known = {name: kind for name in specs if (kind := kinds.get(name))}
        probes = draws.probes_for(known, {n: spec["shape"] or [] for n, spec in specs.items()})
        if any(kinds.get(name) for name in (*self._named("random"), *untraced)) or self._origins:
            return probes
        if custom and fingerprints(custom) != fingerprints(self.custom(seed ^ 1, None)):
            return probes
        # These never change, so a kernel could replay its first answer.
        fixed = dict.fromkeys(filter(draws.is_free, untraced[:1] or floats), "halved")
        return probes or ([draws.probe("halved", fixed)] if fixed else [])

    def _named(self, kind: str) -> list[str]:
        return [spec["name"] for spec in self.case["inputs"] if spec["type"] == kind]


ADAPTER = Definition
