from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def wrong_stage(place: str, copy: int, replacer: int | None, stale_reader: int | None) -> Wording:
    """A copy or a read goes to the wrong stage of a ring, so that some copied data is never read.

    That shows as a race, which more waiting would only hide.

    ```cuda bad
    __shared__ int ring[2][64];
    __pipeline_memcpy_async(&ring[0][t], &in[t], 4);
    __pipeline_commit();
    for (int i = 0; i < 3; ++i) {
      __pipeline_wait_prior(0);
      if (i < 2) __pipeline_memcpy_async(&ring[i % 2][t], &in[64 + t], 4);
      __pipeline_commit();
      out[t] += ((volatile int *)ring[i % 2])[t];
    }
    ```
    ```cuda good
    __shared__ int ring[2][64];
    __pipeline_memcpy_async(&ring[0][t], &in[t], 4);
    __pipeline_commit();
    for (int i = 0; i < 3; ++i) {
      __pipeline_wait_prior(0);
      if (i < 2) __pipeline_memcpy_async(&ring[(i + 1) % 2][t], &in[64 + t], 4);
      __pipeline_commit();
      out[t] += ((volatile int *)ring[i % 2])[t];
    }
    ```
    """
    if replacer is None:
        message, remarks = f"{place} is copied and never read", {copy: "it is copied here"}
    else:
        message = f"a copy replaces {place} before anything has read it"
        remarks = {copy: "the data that is lost is copied here", replacer: "this copy replaces unread data"}
    if stale_reader is not None:
        remarks.setdefault(stale_reader, "this reads an old stage again")
    cure = "make the stage of each copy and that of its read agree; more waiting would only hide this"
    return Wording(f"{message}, as a stage index is wrong", cure, *remarks.items())
