"""What a program sees of the stand-in runtime, and what `run` says of it."""

import signal
import subprocess
import sys

import margins
import oracles
import pytest

MISTAKES = margins.FIXTURES / "programs/mistakes.cu"


def line_with(text, path=MISTAKES):
    return next(at for at, line in enumerate(path.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("flag", ["-O1", "--default-stream=per-thread"])
def test_each_family_of_calls(run, flag):
    ran = run("runtime.cu", f"--compiler-flag={flag}", fixtures=True)
    assert (ran.status, ran.output, ran.findings) == (0, "host 0\ndevice 1\nPASS\n", [])
    added = {
        "kernel": "add",
        "grid": [1, 1, 1],
        "block": [256, 1, 1],
        "smem": 0,
        "count": 14,
        "verdict": "clean",
    }
    assert added in ran.report["launches"] and ran.report["program"] == {"status": 0}


@pytest.mark.parametrize("name", ["groups.cu", "libraries.cu"])
def test_nvidias_libraries(run, name):
    ran = run(name, fixtures=True)
    assert (ran.status, ran.output, ran.findings) == (0, "PASS\n", [])


def test_libraries_without_their_waits(run):
    ran, path = run("groups.cu", "-DWITHOUT_WAITS", fixtures=True), MISTAKES.with_name("groups.cu")
    assert {line_with("sum += tiles", path), line_with("cg::reduce(", path)} <= {
        line for _, line in ran.problems
    }


FAILURES = {
    "double-free": "InvalidValue: invalid argument",
    "too-much-memory": "MemoryAllocation: out of memory",
    "copy-past-end": "InvalidValue",
    "copy-to-host-pointer": "InvalidValue",
    "capture": "StreamCaptureUnsupported",
    "second-device": "InvalidDevice",
    "dead-stream": "InvalidResourceHandle",
    "too-large-attribute": "InvalidValue",
}
REFUSALS = {
    "too-many-to-cooperate": "CooperativeLaunchTooLarge",
    "too-many-threads": "InvalidConfiguration",
    "empty-grid": "InvalidConfiguration",
    "no-attribute": "InvalidValue",
    "past-bounds": "InvalidValue",
}
FAULTS = {
    "overrun": ("IllegalAddress", 700, "out of bounds"),
    "host-pointer": ("IllegalAddress", 700, "in no buffer"),
    "after-free": ("IllegalAddress", 700, "was freed"),
    "assertion": ("Assert", 710, "number < 0"),
    "not-cooperative": ("LaunchFailure", 719, "traps"),
}


def test_mistakes_get_their_documented_errors(run):
    def make(mistake, error):
        ran = run("mistakes.cu", "--", mistake, fixtures=True)
        assert ran.output.startswith(f"cudaError{error}"), ran
        return ran

    for mistake, error in FAILURES.items():
        note = make(mistake, error).findings[0]
        assert (note["rule"], note["severity"]) == ("failed-call", "note")
        assert note["line"] - line_with(f'"{mistake}"') in (0, 1)
    for mistake, error in REFUSALS.items():
        ran = make(mistake, error)
        assert (ran.status, ran.problems) == (1, [("invalid-launch", line_with(f'"{mistake}"'))])
    for mistake, (error, code, words) in FAULTS.items():
        ran = make(mistake, error)
        assert ran.status == 1 and f"then {code}" in ran.output and words in ran.findings[0]["message"]
    ran = make("array", "NotSupported")
    assert (ran.status, ran.reasons) == (3, "`cudaMallocArray` is not modelled")
    assert run("mistakes.cu", "--", "much-memory", fixtures=True).output.startswith("cudaSuccess")


def test_the_program_keeps_its_ways_and_loses_no_finding(run, environment):
    ran = run("mistakes.cu", "--", "echo", fixtures=True, stdin="?")
    assert (ran.status, ran.output, ran.verdict) == (5, "?", "clean")
    for ending, program in (("exit", {"status": 7}), ("crash", {"status": 139, "signal": "SIGSEGV"})):
        ran = run("mistakes.cu", "--", f"race-and-{ending}", fixtures=True)
        [finding] = ran.findings
        assert (ran.status, ran.report["program"]) == (1, program)
        assert finding["launch"] == {
            "kernel": "race",
            "grid": [1, 1, 1],
            "block": [64, 1, 1],
            "number": 2,
            "count": 10,
        }
        assert finding["message"].endswith("in launch 2, `race<<<1, 64>>>`, and 9 more")
    command = [
        sys.executable,
        "-m",
        "cudabuiltins",
        "run",
        "mistakes.cu",
        "--format=concise",
        "--",
        "race-and-wait",
    ]
    for number in (signal.SIGINT, signal.SIGTERM):
        with subprocess.Popen(
            command, cwd=MISTAKES.parent, env=environment, stdout=subprocess.PIPE, text=True
        ) as tool:
            assert tool.stdout.readline() == "waiting\n"
            tool.send_signal(number)
            output = tool.communicate(timeout=60)[0]
        assert "[shared-race]" in output and f"ended by {number.name}" in output


def test_a_reset_two_failures_on_one_line_and_a_launch_that_is_cut_off(run):
    assert run("mistakes.cu", "--", "reset", fixtures=True).output.startswith("6 6 ")
    assert len(run("mistakes.cu", "--", "two", fixtures=True).findings) == 2
    assert "during a launch of `spin`" in run("mistakes.cu", "--", "endless", fixtures=True).reasons


def test_only_and_ignore(run):
    def race(*options):
        ran = run("mistakes.cu", *options, "--", "race", fixtures=True)
        return ran.status, [each["verdict"] for each in ran.report["launches"]]

    assert race("--only", "fill") == (0, ["clean", "unchecked"])
    assert race("--only", "race") == (1, ["unchecked", "faulty"])
    assert race("--only", "other") == (3, ["unchecked", "unchecked"])
    assert race("--ignore", "shared-race") == (0, ["clean", "clean"])
    ran = run("mistakes.cu", "--only", "race", "--", "overrun", fixtures=True)
    assert ran.verdict == "incomplete" and "`buffer-overrun`" in ran.reasons


def test_blocks_on_two_cores_do_not_spoil_managed_memory(run, write):
    """Each block reads its neighbour's result, so the work on speculation must be dropped without a trace."""
    source = """
        #include <cstdio>
        __global__ void chain(unsigned *all) {
          unsigned value = all[blockIdx.x];
          for (int i = 0; i < 100000; ++i) value = value * 3 + i;
          all[blockIdx.x + 1] += value;
        }
        int main() {
          unsigned *all;
          cudaMallocManaged(&all, 65 * sizeof *all);
          chain<<<64, 1>>>(all);
          cudaDeviceSynchronize();
          printf("%u", all[64]);
        }
    """
    path = write(source, head="")
    assert run(path, "--jobs=1").output == run(path, "--jobs=3").output != "0"


def test_the_driver_api_in_a_forked_child(run, write):
    source = r"""
        #include <cstdio>
        #include <cuda.h>
        #include <sys/wait.h>
        #include <unistd.h>
        __global__ void greet() { printf("hello "); }
        const char *PTX = ".version 8.0\n.target sm_80\n.address_size 64\n.entry put(.param .u64 p) {"
                          ".reg .u64 a; ld.param.u64 a, [p]; st.global.u32 [a], 42; }";
        int main() {
          if (fork()) return wait(nullptr) < 0;
          CUmodule module;
          CUfunction put;
          CUdeviceptr data;
          void *arguments[] = {&data}, *found;
          int value = 0;
          greet<<<1, 1>>>();
          cuInit(0), cuModuleLoadData(&module, PTX), cuModuleGetFunction(&put, module, "put");
          cudaGetDriverEntryPointByVersion("cuMemAlloc", &found, 12000, 0);
          ((decltype(&cuMemAlloc))found)(&data, 4);
          cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
          cuMemcpyDtoH(&value, data, 4);
          printf("%d", value);
        }
    """
    ran = run(write(source, head=""))
    assert (ran.status, ran.output) == (0, "hello 42")


def test_the_example_of_failed_call(run, write):
    from cudabuiltins.rules.manual import page_of
    from cudabuiltins.rules.runtime.failed_call import failed_call

    for example in page_of(failed_call).examples:
        ran = run(write(f"int main() {{ void *p;\n{example.code} }}", head=""))
        assert [each["rule"] for each in ran.findings] == ([] if example.good else ["failed-call"])


def test_a_cutlass_example(run, tmp_path):
    home = oracles.cutlass(tmp_path)
    [example] = home.glob("examples/14_*/*.cu")
    folders = [f"-I{home / each}" for each in ("include", "tools/util/include", "examples/common")]
    ran = run(example, *folders, "--std=c++17", "--", "--m=128", "--n=128", "--k=96")
    assert ran.status == 0 and "Passed" in ran.output, ran


def test_a_launch_is_not_blamed_for_what_an_unmodelled_one_left_undone(run, write):
    source = """
        __global__ void make(int **p) { *p = new int; }
        __global__ void use(int **p) { **p = 1; }
        int main() { int **p; cudaMalloc(&p, 8); make<<<1, 1>>>(p); use<<<1, 1>>>(p); }
    """
    ran = run(write(source, "new.cu"))
    assert (ran.status, ran.problems) == (3, []) and "may only follow" in ran.reasons, ran
