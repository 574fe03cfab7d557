// Millions of short texts, without an object for each.

const BLOCK_SIZE = 512;

export class TextColumn {
  size = 0;
  private readonly blocks: { text: string; ends: Uint32Array }[] = [];
  private newest: string[] = [];

  push(text: string): void {
    this.size++;
    if (this.newest.push(text) < BLOCK_SIZE) return;
    let end = 0;
    this.blocks.push({ text: this.newest.join(""), ends: Uint32Array.from(this.newest, (each) => end += each.length) });
    this.newest = [];
  }

  at(index: number): string {
    const [block, at] = [this.blocks[Math.floor(index / BLOCK_SIZE)], index % BLOCK_SIZE];
    return block ? block.text.slice(block.ends[at - 1] ?? 0, block.ends[at]) : this.newest[at]!;
  }
}
