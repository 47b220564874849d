/** Brings an item into sight in the nearest `.scroll` box. Unlike scrollIntoView, the page stays. */
export function reveal(item: HTMLElement | null | undefined) {
  const box = item?.closest(".scroll");
  if (!item || !box) return;
  const top = item.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const isInSight = top >= 0 && top <= box.clientHeight - item.offsetHeight;
  if (!isInSight) box.scrollTop += top - box.clientHeight / 3;
}
