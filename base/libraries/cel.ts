// The three packages share code, so they go into one bundle.
export * from '@bufbuild/cel';
export { strings } from '@bufbuild/cel/ext';
export {
  durationMs,
  timestampDate,
  timestampFromDate,
  timestampFromMs,
  timestampMs,
  TimestampSchema,
} from '@bufbuild/protobuf/wkt';
