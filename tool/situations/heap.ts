// A binary min-heap. It lives in a plain array, and not in a library's class, so that a checkpoint can store it.
export type Before<Item> = (a: Item, b: Item) => boolean;

export function push<Item>(heap: Item[], item: Item, isBefore: Before<Item>): void {
  let at = heap.length;
  for (let parent; at > 0 && isBefore(item, heap[(parent = (at - 1) >> 1)] as Item); at = parent)
    heap[at] = heap[parent] as Item;
  heap[at] = item;
}

export function pop<Item>(heap: Item[], isBefore: Before<Item>): Item | undefined {
  const [first, last] = [heap[0], heap.pop()];
  if (last === undefined || heap.length === 0) return first;
  let at = 0;
  for (let child; (child = 2 * at + 1) < heap.length; at = child) {
    if (child + 1 < heap.length && isBefore(heap[child + 1] as Item, heap[child] as Item)) child++;
    if (!isBefore(heap[child] as Item, last)) break;
    heap[at] = heap[child] as Item;
  }
  heap[at] = last;
  return first;
}
