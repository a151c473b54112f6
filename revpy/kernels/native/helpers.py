"""Let compiled code call plain Python functions, and compile each of them no further than inlining needs."""

import importlib
import pkgutil
import re
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import codegen, compiler
from numba.extending import get_cython_function_address, overload

from revpy.kernels.types import Kernel


class _NoEnvironments:
    def set_env(self, *_: Any) -> None:
        """Only code that runs needs one."""


class _UnbuiltLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is only ever inlined. Numba would optimise and assemble it at each level of calls."""

    def _optimize_final_module(self) -> None:
        """That is done once, in the entry point."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _NoEnvironments() if self._finalized else self._codegen


class _HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Kernel) -> Any:
        self.state.library = _UnbuiltLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


# None of the fastmath flags assumes finite numbers.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}, "forceinline": True, "no_cfunc_wrapper": True}
_OPTIONS["pipeline_class"] = _HelperCompiler

# Numba compares its flags at each call that it types, one property at a time, which took a tenth of all compiling.
_DEFAULT_FLAGS = compiler.Flags().values()
compiler.Flags.values = lambda flags: _DEFAULT_FLAGS | flags._values


@cache
def register(helper: Kernel) -> None:
    twin = helper.__dict__.get("twin", helper)
    if name := helper.__dict__.get("special"):
        twin = _bind_special(name)
    body = pkgutil.resolve_name(f"{__package__}.{twin}") if isinstance(twin, str) else twin
    overload(helper, strict=False, jit_options=_OPTIONS)(lambda *arguments, **labelled: body)


def _bind_special(name: str) -> Kernel:
    """Call SciPy's C function through a named symbol; through ctypes the caller could not be cached."""
    module = importlib.import_module("scipy.special.cython_special")
    for symbol, capsule in module.__pyx_capi__.items():
        on_doubles = re.search(r'"double \(((?:double, )+)int', repr(capsule))
        if on_doubles and re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", symbol):
            count = on_doubles[1].count("double")
            binding.add_symbol(f"scipy_{name}", get_cython_function_address(module.__name__, symbol))
            external = types.ExternalFunction(f"scipy_{name}", types.float64(*[types.float64] * count, types.intc))
            names = ", ".join(f"x{i}" for i in range(count))
            return define(name, f"({names}): return external({names}, 0)", {"external": external})
    raise LookupError(f"scipy.special has no function of floats called {name}")


def define(name: str, rest: str, scope: dict[str, Any]) -> Kernel:
    # Numba caches only functions that belong to a real file and an importable module.
    scope = {"__name__": __name__, **scope}
    exec(compile(f"def {name}{rest}", __file__, "exec"), scope)
    function: Kernel = scope[name]
    return function
