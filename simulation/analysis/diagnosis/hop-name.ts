/** Names a hop as `a → b`. For something that happens inside one component, or has no known sender, it gives one name. */
export const hopName = (from: string, to: string): string =>
  from === to || from === '' ? to : `${from} → ${to}`;
