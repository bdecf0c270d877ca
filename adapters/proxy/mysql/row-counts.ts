// Works out how many rows a write changed from MySQL's count of affected rows, which means something else for each kind.
import type { Result } from './packets.js';
import type { MysqlStatement } from './statement.js';

/** The first two numbers of "Records: 3  Duplicates: 1  Warnings: 0" or "Rows matched: 2  Changed: 1  Warnings: 0". */
function numbersIn(info: string): [all: number, some: number] | undefined {
  const numbers = info.match(/\d+/g);
  return numbers?.length === 3 ? [Number(numbers[0]), Number(numbers[1])] : undefined;
}

/** It is undefined if the answer does not tell. */
export function changedRowsOf(
  { counting, ignoresErrors, actions }: MysqlStatement,
  { rows: affected, info, isResultSet }: Result,
  countsFoundRows: boolean,
): number | undefined {
  if (counting === undefined || affected === 0) return affected;
  // RETURNING gives a row for each that was offered, even if it was there already.
  if (isResultSet) return counting === 'keepDuplicate' ? undefined : affected;
  const [all, some] = numbersIn(info) ?? [];
  if (counting === 'update') return all === affected ? some : affected;
  if (counting === 'keepDuplicate' && !countsFoundRows) return affected;

  const offered = actions[0]?.rows ?? 1;
  if (counting === 'replace') return Math.max(all ?? 0, Math.min(affected, offered));
  // With IGNORE, the duplicates include the rows that were skipped for other reasons.
  if (all !== undefined && some !== undefined && all >= offered && !ignoresErrors) return affected - some;
  // One row that was found and left alone counts 1, and so does one that was inserted.
  if (counting === 'keepDuplicate') return undefined;
  if (offered === 1 && affected <= 2) return 1;
  return actions[0]?.kind === 'upsert' && !ignoresErrors ? offered : undefined;
}
