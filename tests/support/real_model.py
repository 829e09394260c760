"""The smallest real model, for tests marked `real_model`."""

import os
from pathlib import Path

import pytest

from vivace.models.local.choice import model_file

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def real_model(home):
    """The path of its GGUF file, which is converted once and kept under HF_HOME."""
    return model_file(SMALLEST, Path(os.environ["HF_HOME"]) / "vivace")[1]
