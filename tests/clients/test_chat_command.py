"""`toolsift chat` with the default model and device."""

import os
import subprocess


def test_looking_for_a_gpu_prints_nothing_on_a_machine_without_a_desktop() -> None:
    environment = {name: value for name, value in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    command = [os.environ["TOOLSIFT"], "chat", "Say hi."]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "XDG_RUNTIME_DIR" not in result.stderr
