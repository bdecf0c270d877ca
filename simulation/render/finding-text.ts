import { plain } from '../../base/text.js';
import type { Finding } from '../recording/report.js';

/** A finding as lines of text. Only its likeliest cause is classified, so that the summary fits on one screen. */
export function findingText({ symptom, evidence, remedy, taxonomy: [likeliest] = [] }: Finding): string[] {
  return [
    `${symptom}: ${plain(evidence)}`,
    `  ${remedy}`,
    ...(likeliest
      ? [
          `  Likeliest cause: ${likeliest.cause}. Source: ${likeliest.inWords.source}.`,
          `  Class: ${likeliest.inWords.class}.`,
        ]
      : []),
  ];
}
