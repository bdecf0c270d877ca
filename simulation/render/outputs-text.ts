import type { OutputsReport } from '../recording/report.js';

/** It rounds down, so that 100 % means all. */
export const percentRight = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10} %`;

export const outputsText = ({ compared, different, right, leftOut }: OutputsReport): string =>
  `${percentRight(right)} right. ${compared} compared with runs without faults: ${different} different` +
  (leftOut.length > 0
    ? `. Left out: ${leftOut.slice(0, 5).join(', ')}${leftOut.length > 5 ? ', …' : ''}`
    : '');
