/** A number as part of a page's cursor. Cursors are compared as text, so every number gets the same width. */
export const padded = (number: number): string => String(Math.floor(number)).padStart(16, '0');
