"""Triton programs, written as for a GPU."""

import shutil
import sys
import textwrap
from importlib.util import find_spec

import margins
import oracles
import pytest

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
HEAD = """\
import pytest, torch, triton, triton.language as tl
@triton.jit
def double(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, at < n), at < n)
"""


@pytest.fixture(autouse=True)
def _triton(builds, environment):
    oracles.required(find_spec("triton") and find_spec("torch"), "triton or torch")
    environment["TRITON_CACHE_DIR"] = str(builds / "triton")


def test_the_suite_passes(run, tmp_path):
    shutil.copy(margins.FIXTURES / "triton/test_kernels.py", tmp_path)
    ran = run("--", *PYTEST)
    assert ran.status == 0 and "7 passed" in ran.output, ran
    assert [each["count"] for each in ran.report["launches"] if each["kernel"] == "matmul"] == [2]


@pytest.mark.parametrize(("arch", "outcome"), [("sm_90a", "15 passed, 4 skipped"), ("sm_100a", "19 passed")])
def test_the_suite_passes_with_tensor_descriptors(arch, outcome, run, tmp_path):
    shutil.copytree(margins.FIXTURES / "triton", tmp_path / "suite")
    ran = run(f"--arch={arch}", "--", *PYTEST)
    assert ran.status == 0 and outcome in ran.output, ran


def test_a_finding_fails_only_its_own_test(run, write):
    tests = """
        @pytest.mark.parametrize("n", [20, 21, 19])
        def test_size(n):
            try:
                double[(1,)](torch.ones(20, device="cuda"), n, 32)
            except RuntimeError:
                pass
        def test_graph():
            torch.cuda.CUDAGraph()
    """
    for folder in ("first", "second"):  # Triton's cache then holds the kernel under the first one's path.
        path = write(tests, f"{folder}/test_it.py", head=HEAD)
        ran = run("--", *PYTEST, "-n2", path)
        assert ran.status == 1 and "1 failed, 2 passed, 1 skipped" in ran.output, ran
        [finding] = ran.findings
        assert (finding["file"], finding["line"]) == (f"{folder}/test_it.py", 5)
        assert (
            "byte 80 of `x` (80 bytes)" in finding["message"]
            and "test_size[21]" in finding["launch"]["owner"]
        )
        assert "CUDAGraph" in ran.reasons and "error[buffer-overrun]" in ran.output


def test_a_script_sees_a_gpu(run, write):
    script = """
        import threading, numpy
        host = torch.ones(8)
        x = host.cuda()
        before = x.cpu()
        configs = [triton.Config({"BLOCK": size}) for size in (8, 16)]
        triton.autotune(configs, key=[], restore_value=["x"])(double)[(1,)](x, 8)
        assert (host[0], before[0], x[0]) == (1, 1, 2)
        assert x.to("cuda") is x and x.is_cuda and not before.is_cuda
        assert (x + 1).device == torch.device("cuda:0") and (host + 1).device.type == "cpu"
        assert torch.cuda.get_device_capability() == (8, 6) and triton.testing.do_bench(lambda: 0, 1, 1) >= 0
        with pytest.raises(ValueError, match="cpu tensor"):
            double[(1,)](torch.from_numpy(numpy.ones(8, "f4")), 8, 8)
        with torch.device("cuda"), torch.autocast("cuda"):
            assert torch.ones(1).is_cuda and (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float16
        torch.rand(1, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
        @torch.library.custom_op("mine::twice", mutates_args=(), device_types="cuda")
        def twice(x: torch.Tensor) -> torch.Tensor:
            y = torch.empty(8, device="cuda").copy_(x)
            double[(1,)](y, 8, 8)
            return y
        threading.Thread(target=lambda: print(twice(torch.ones(8).cuda()).sum().item(), SITE)).start()
    """
    site = write("import builtins; builtins.SITE = 'own'", "site/sitecustomize.py", head="").parent
    ran = run("--arch=sm_86", "--all-configs", "--", write(script, "it.py", head=HEAD), PYTHONPATH=str(site))
    assert ran.status == 0 and "16.0 own" in ran.output, ran
    assert ran.report["launches"][0]["count"] == 4


def test_a_comment_silences_a_finding(run, write):
    head = HEAD.replace("at < n)\n", "at < n)  # cudabuiltins: ignore[buffer-overrun]\n")
    ran = run("--", write("double[(1,)](torch.ones(2).cuda(), 3, 4)", "it.py", head=head))
    assert (ran.verdict, ran.findings) == ("incomplete", []) and "CUDA error" in ran.output


def test_torch_behaves_as_on_a_gpu_in_autocast_hooks_and_loading(run, write):
    script = """
        with torch.autocast("cuda"):
            assert torch.full((100,), 1000.0, device="cuda").half().sum() == 100000
        x, seen = torch.ones(4, device="cuda", requires_grad=True), []
        x.register_hook(lambda gradient: seen.append(gradient.is_cuda))
        torch.utils.checkpoint.checkpoint(torch.compile(torch.sin), x, use_reentrant=False).sum().backward()
        torch.save(x, "x.pt")
        assert seen == [True] and torch.load("x.pt", map_location="cuda").is_cuda
        double[(1,)](x, 4, 4)
    """
    write(HEAD + "import torch.utils.checkpoint\n" + textwrap.dedent(script), "script.py")
    ran = run("--", sys.executable, "script.py")
    assert ran.status == 0, ran
