"""The manual of the rules that judge no Site. `run` also uses the names of `check`'s rules on values."""

UNUSED = "unused-suppression"

RUN_RULES = {
    "read-before-wait": "A copy's destination is read, and nothing has waited for the copy. A barrier "
    "does not complete a copy.",
    "read-before-commit": "A copy's destination is read after a `wait_group`, which does not cover the copy "
    "because it was never committed.",
    "wait-too-lax": "A copy's destination is read after a wait that leaves its group in flight. The message "
    "says which count would do. A pipeline's last iterations must commit groups too, even empty ones.",
    "read-without-barrier": "A copy is complete for the thread that issued it, and another thread reads it "
    "with no barrier after the wait.",
    "refill-while-read": "A copy refills a stage that another thread may still be using. A barrier belongs "
    "between the last use and the copy.",
    "overlapping-copies": "Two copies to the same bytes may be in flight at once, and either may land last.",
    "write-in-flight": "An ordinary store goes to bytes that a copy in flight will write too.",
    "shared-race": "One warp reads shared memory that another writes, with no barrier in between.",
    "source-changed": "A copy's source is written while the copy may still be reading it.",
    "unwritten-read": "Shared memory is read that nothing has written. A copy that is skipped leaves old "
    "bytes, where one with a `src_size` of 0 writes zeros.",
    "in-flight-at-exit": "A block exits with a copy in flight. That is an error for a bulk store, whose "
    "source is then given away, and a note for a copy to shared memory.",
    "uninitialised-barrier": "An mbarrier is used before `mbarrier.init`, or with no barrier after it.",
    "wrong-arrival-count": "More or fewer arrivals come than a phase of an mbarrier expects.",
    "wrong-byte-count": "More or fewer bytes arrive than `expect_tx` announced for a phase.",
    "wrong-parity": "A wait names the wrong phase, so that it returns at once or never.",
    "deadlock": "No thread can go on. The finding says who waits for what.",
    "missing-proxy-fence": "A bulk copy reads what ordinary stores wrote, with no `fence.proxy.async` in "
    "between.",
    "trap": "The kernel traps, or fails an assertion.",
}
OTHER_RULES = RUN_RULES | {UNUSED: "A `cudabuiltins: ignore` comment silences nothing, or names no rule."}
