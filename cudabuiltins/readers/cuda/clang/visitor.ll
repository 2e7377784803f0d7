; The callback for clang_visitChildren. walking.py has its twin in Python, and says what the types and flags mean.
%Cursor = type { i32, i32, ptr, ptr, ptr }
%Entry = type { %Cursor, i32, i32 }
%State = type { ptr, ptr, ptr, i32, i32, i32, i32 }

define i32 @visit(ptr byval(%Cursor) %cursor, ptr byval(%Cursor) %unused, ptr %state) {
  %plan.at = getelementptr %State, ptr %state, i32 0, i32 1
  %visit.at = getelementptr %State, ptr %state, i32 0, i32 2
  %count.at = getelementptr %State, ptr %state, i32 0, i32 3
  %room.at = getelementptr %State, ptr %state, i32 0, i32 4
  %parent.at = getelementptr %State, ptr %state, i32 0, i32 5
  %levels.at = getelementptr %State, ptr %state, i32 0, i32 6
  %plan = load ptr, ptr %plan.at
  %kind = load i32, ptr %cursor
  %action.at = getelementptr i8, ptr %plan, i32 %kind
  %action = load i8, ptr %action.at
  %keep.bit = and i8 %action, 4
  %keeps = icmp ne i8 %keep.bit, 0
  br i1 %keeps, label %check, label %answer

check:
  %index = load i32, ptr %count.at
  %room = load i32, ptr %room.at
  %parent = load i32, ptr %parent.at
  %levels = load i32, ptr %levels.at
  %full = icmp eq i32 %index, %room
  %deep = icmp eq i32 %levels, 0
  %refused = or i1 %full, %deep
  br i1 %refused, label %stop, label %keep

keep:
  %next = add i32 %index, 1
  store i32 %next, ptr %count.at
  %nest.bit = and i8 %action, 8
  %nests = icmp ne i8 %nest.bit, 0
  br i1 %nests, label %nest, label %write

nest:
  %fewer = sub i32 %levels, 1
  store i32 %index, ptr %parent.at
  store i32 %fewer, ptr %levels.at
  %visitChildren = load ptr, ptr %visit.at
  %broke = call i32 %visitChildren(ptr byval(%Cursor) %cursor, ptr @visit, ptr %state)
  store i32 %parent, ptr %parent.at
  store i32 %levels, ptr %levels.at
  %stopped = icmp ne i32 %broke, 0
  br i1 %stopped, label %stop, label %write

write:
  %count = load i32, ptr %count.at
  %last = sub i32 %count, 1
  %value = load %Cursor, ptr %cursor
  %with.cursor = insertvalue %Entry poison, %Cursor %value, 0
  %with.parent = insertvalue %Entry %with.cursor, i32 %parent, 1
  %entry = insertvalue %Entry %with.parent, i32 %last, 2
  %entries = load ptr, ptr %state
  %entry.at = getelementptr %Entry, ptr %entries, i32 %index
  store %Entry %entry, ptr %entry.at
  br label %answer

answer:
  %answer.bits = and i8 %action, 3
  %result = zext i8 %answer.bits to i32
  ret i32 %result

stop:
  ret i32 0
}
