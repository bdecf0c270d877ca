import { listOf, mapping, oneOf } from '../../base/files/yaml-fields.js';
import { exploredKinds } from './explored-kinds.js';

export const exploreSection = mapping({ skip: listOf(oneOf(...exploredKinds)).default([]) }).prefault({});
