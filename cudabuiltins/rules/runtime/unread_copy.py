from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.NOTE)
def unread_copy(place: str, replacer: int | None, stale_reader: int) -> Wording:
    """Copied data is never read, while an old stage of the same ring is read again.

    Nothing races, but a stage index is most likely wrong. It is looked for in a launch's first block.

    ```cuda bad
    __shared__ int ring[2][64];
    for (int i = 0; i < 2; ++i) {
      __pipeline_memcpy_async(&ring[i][t], &in[64 * i + t], 4);
      __pipeline_commit();
      __pipeline_wait_prior(0);
      out[t] += ((volatile int *)ring[0])[t];
    }
    ```
    ```cuda good
    __shared__ int ring[2][64];
    for (int i = 0; i < 2; ++i) {
      __pipeline_memcpy_async(&ring[i][t], &in[64 * i + t], 4);
      __pipeline_commit();
      __pipeline_wait_prior(0);
      out[t] += ((volatile int *)ring[i])[t];
    }
    ```
    """
    replaced = [] if replacer is None else [(replacer, "this copy replaces it")]
    return Wording(
        f"{place} is copied and never read, while an old stage is read again",
        "check that the stage of each copy and that of its read agree",
        *replaced,
        (stale_reader, "this reads an old stage again"),
    )
