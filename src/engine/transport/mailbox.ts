// Messages between the coordinator and a worker in the same process.

export class Mailbox<T> {
  private items: T[] = [];
  private next = 0;

  get isEmpty(): boolean {
    return this.next === this.items.length;
  }

  put(item: T): void {
    this.items.push(item);
  }

  take(): T | undefined {
    if (this.isEmpty) return undefined;
    const item = this.items[this.next++];
    if (this.isEmpty) this.items.length = this.next = 0;
    return item;
  }
}
