"""The labels of doubtful reads, and which of them have mattered."""

from cudabuiltins.emulator.core.c import array, bint, cclass, cfunc, declare, exceptval, final, u8, u64

MOST_LABELS = 256


@final
@cclass
class Labels:
    """A byte that is computed from two doubtful ones keeps one label, which then answers for both."""

    _is_harmful = array(u8, MOST_LABELS)
    _is_absorbed = array(u8, MOST_LABELS * MOST_LABELS)
    #: The labels of values that reached a result, a branch or an address.
    harmful = declare(set, visibility="readonly")
    #: Each pair of a label and another that it answers for.
    absorbed = declare(set, visibility="readonly")

    def __init__(self) -> None:
        self.harmful, self.absorbed = set(), set()

    @cfunc
    def harm(self, labels: u64) -> None:
        """Note that the bytes with these labels matter."""
        while labels:
            label = labels & 255
            if label and not self._is_harmful[label]:
                self._is_harmful[label] = True
                self.harmful.add(label)
            labels >>= 8

    @cfunc
    @exceptval(check=False)
    def needs_following(self, label: u8) -> bint:
        return label != 0 and not self._is_harmful[label]

    @cfunc
    def merged(self, kept: u64, labels: u64) -> u64:
        """One label that stands for `kept` and for those in the bytes of `labels`."""
        while labels:
            label = labels & 255
            labels >>= 8
            if not kept:
                kept = label
            elif label and label != kept and not self._is_absorbed[kept * MOST_LABELS + label]:
                self._is_absorbed[kept * MOST_LABELS + label] = True
                self.absorbed.add((kept, label))
        return kept
