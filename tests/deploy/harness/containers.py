"""Reads the Dockerfile and the Compose files."""

import json
import re

from deploy.harness import chart
from deploy.harness.tools import run, tool
from support.environment import ROOT

DOCKERFILE = ROOT / "Dockerfile"


def _last_stage():
    return DOCKERFILE.read_text().rpartition("\nFROM ")[2]


def image_settings():
    """The image's variables that the server reads as flags."""
    return dict(re.findall(r"\b(LINALGD_\w+)=(\S+)", _last_stage()))


def image_command(instruction):
    """The arguments of ENTRYPOINT, or of HEALTHCHECK."""
    return json.loads(re.search(rf"^{instruction} [^[]*(\[.*\])", _last_stage(), re.MULTILINE)[1])


def compose_services(tmp_path, *files):
    """The services as Compose itself understands them. It needs no engine, and is given none."""
    env = {"HOME": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    options = [f"--file={chart.COMPOSE / name}" for name in files]
    result = run(tool("docker-compose"), *options, "config", "--format=json", env=env)
    return json.loads(result.stdout)["services"]
