"""Where it was measured."""

from typing import Literal

from kernelfeed.manifests.fields import (
    Digest,
    Envelope,
    Positive,
    Strict,
    Text100,
    Text200,
    Text500,
    Token,
)
from kernelfeed.manifests.protocol import DevicePolicy


class Hardware(Strict):
    vendor: Token
    product: Text200
    architecture: Token
    form_factor: Text100 | None = None
    memory_bytes: Positive | None = None
    count: Positive | None = None
    interconnect: Text200 | None = None


class Framework(Strict):
    name: Token
    version: Text100


class Software(Strict):
    operating_system: Text200 | None = None
    kernel: Text200 | None = None
    driver: Text100 | None = None
    cuda_toolkit: Text100 | None = None
    compiler: Text200 | None = None
    framework: Framework | None = None
    libraries: dict[Token, Text100] | None = None


class DeviceSettings(DevicePolicy):
    ecc_enabled: bool | None = None
    environment_variables: dict[Text200, Text500] | None = None


class Environment(Strict):
    hardware: Hardware
    software: Software
    settings: DeviceSettings | None = None
    image_digest: Digest | None = None


class ExecutionEnvironment(Envelope):
    kind: Literal["ExecutionEnvironment"]
    spec: Environment
