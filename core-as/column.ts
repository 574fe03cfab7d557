// Growable arrays with no bounds checks. Nothing is ever freed, so fresh memory is zero and costs no RAM until touched.

export const NONE: i32 = -1;

/** Room to read a whole word at the last byte. */
const SLACK: usize = 8;
const LARGEST_ALLOCATION: u64 = (1 << 30) - 64;
const PAGES_IN_2_GIB = 1 << 15;

export class Column<T> {
  address: usize = 0;
  capacity: i32 = 0;

  @inline
  @operator("[]")
  get(index: i32): T {
    return load<T>(this.address + (<usize> index << alignof<T>()));
  }

  @inline
  @operator("[]=")
  set(index: i32, value: T): void {
    store<T>(this.address + (<usize> index << alignof<T>()), value);
  }

  reserve(capacity: i32): void {
    if (capacity <= this.capacity) return;
    const doubled = min<u64>(<u64> this.capacity * 2, LARGEST_ALLOCATION >> alignof<T>());
    const grown = <i32> max<u64>(<u64> capacity, doubled);
    const bytes = (<usize> grown << alignof<T>()) + SLACK;
    const address = heap.alloc(bytes);
    // Past 4 GiB the allocator wraps round, and would hand out memory that is in use.
    if (address + bytes < address) unreachable();
    // The allocator would double this to 4 GiB, a size that it reads as 0, and then refuse every request.
    if (memory.size() == PAGES_IN_2_GIB) memory.grow(1);
    memory.copy(address, this.address, <usize> this.capacity << alignof<T>());
    this.address = address;
    this.capacity = grown;
  }
}

export class List<T> extends Column<T> {
  length: i32 = 0;

  @inline
  push(value: T): void {
    if (this.length == this.capacity) this.reserve(this.length + 16);
    this.set(this.length++, value);
  }

  @inline
  pop(): T {
    return this.get(--this.length);
  }
}
