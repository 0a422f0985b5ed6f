import { blockEvents } from '../../messages/response.js';
import type { Block, BlockEvent } from '../../model.js';
import { hasReasoning, type Piece, toBlocks } from './pieces.js';
import { toSignature } from './signatures.js';

/** Tells of a response's blocks one after another: text and thinking as they are written, and calls once they are whole. */
export class LiveBlocks {
  private index = 0;
  private open: Piece | undefined;
  private readonly told = new Set<Piece>();
  private readonly signatures = new Map<Piece, string>();

  constructor(
    private readonly pieces: Piece[],
    private readonly tell: (event: BlockEvent) => void,
  ) {}

  isWriting(piece: Piece): boolean {
    return piece === this.open;
  }

  write(piece: Piece, written: string): void {
    if (!this.isWriting(piece)) this.begin(piece);
    this.tell({
      type: 'content_block_delta',
      index: this.index,
      delta:
        piece.type === 'text'
          ? { type: 'text_delta', text: written }
          : { type: 'thinking_delta', thinking: written },
    });
  }

  /** Tells the rest. Of each piece's blocks, only those that are `kept` are in the response. */
  finish(byPiece: Map<Piece, Block[]>, kept: Block[]): void {
    this.close();
    // A vendor may add to the signature of thinking that is long over.
    for (const [{ metadata }, signed] of this.signatures) {
      const signature = toSignature(metadata);
      if (signature !== signed) this.tellWhole([{ type: 'thinking', thinking: '', signature }]);
    }
    for (const [piece, blocks] of byPiece)
      if (!this.told.has(piece)) this.tellWhole(blocks.filter((block) => kept.includes(block)));
  }

  private begin(piece: Piece): void {
    this.close();
    const { pieces, told } = this;
    for (const earlier of pieces.slice(0, pieces.indexOf(piece))) {
      if (earlier.type !== 'thinking' || told.has(earlier)) continue;
      told.add(earlier);
      this.signatures.set(earlier, toSignature(earlier.metadata));
      this.tellWhole(toBlocks(earlier, true));
    }
    if (!told.has(piece)) this.tellWhole(toBlocks(piece, hasReasoning(pieces)).slice(0, -1));
    told.add(piece);
    this.open = piece;
    const content_block: Block =
      piece.type === 'text' ? { type: 'text', text: '' } : { type: 'thinking', thinking: '', signature: '' };
    this.tell({ type: 'content_block_start', index: this.index, content_block });
  }

  private close(): void {
    const { open, index } = this;
    if (!open) return;
    if (open.type === 'thinking') {
      const signature = toSignature(open.metadata);
      this.signatures.set(open, signature);
      this.tell({ type: 'content_block_delta', index, delta: { type: 'signature_delta', signature } });
    }
    this.tell({ type: 'content_block_stop', index });
    this.index += 1;
    this.open = undefined;
  }

  private tellWhole(blocks: Block[]): void {
    for (const block of blocks) for (const event of blockEvents(block, this.index++)) this.tell(event);
  }
}
