"""The labels of doubtful reads, and which of them have mattered."""

from cudabuiltins.emulator.core.c import array, bint, cclass, cfunc, declare, exceptval, final, u8, u64

MOST_LABELS = 256
#: What is known of a label's bytes: all look like a struct's padding, such bytes were stored, some are data.
PADDING, STORED_PADDING, DATA = 1, 2, 3


@final
@cclass
class Labels:
    """A byte that is computed from two doubtful ones keeps one label, which then answers for both."""

    _is_harmful = array(u8, MOST_LABELS)
    _nature = array(u8, MOST_LABELS)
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
    def may_be_padding(self, label: u8) -> bint:
        return self._nature[label] != DATA

    @cfunc
    def note_nature(self, label: u8, is_padding: bint) -> None:
        if is_padding:
            self._nature[label] = self._nature[label] or PADDING
            return
        if self._nature[label] == STORED_PADDING:
            self.harm(label)
        self._nature[label] = DATA

    @cfunc
    def note_computing(self, labels: u64) -> None:
        """Nothing computes with padding."""
        while labels:
            self.note_nature(labels & 255, False)
            labels >>= 8

    @cfunc
    def note_result(self, labels: u64) -> None:
        """These bytes go to global memory. A struct's padding may go along with it."""
        while labels:
            label = labels & 255
            if self._nature[label] == PADDING or self._nature[label] == STORED_PADDING:
                self._nature[label] = STORED_PADDING
            else:
                self.harm(label)
            labels >>= 8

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
                if self._nature[label] != PADDING and self._nature[label] != STORED_PADDING:
                    self.note_nature(kept, False)
        return kept
