import type { SystemDraft } from './system-draft.js';
export function systemFromCompose(path: string, folder: string): Promise<SystemDraft> {
  return Promise.reject(new Error(path + folder));
}
