"""The entry points that vLLM and SGLang call when they start. Each imports its engine only then."""


def register_with_vllm() -> None:
    """Adds `toolsift` to the choices of vLLM's `--tool-call-parser` and `--reasoning-parser`."""
    from .vllm import register

    register()


def register_with_sglang() -> None:
    """Adds `toolsift` to the choices of SGLang's `--tool-call-parser` and `--reasoning-parser`."""
    from .sglang import register

    register()
