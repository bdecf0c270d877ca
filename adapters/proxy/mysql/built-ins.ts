// The functions of MySQL and MariaDB that write to no table. One that is missing here only makes its caller a possible write.
import { type Dialect, wordSet } from '../sql/dialect.js';

const stable = wordSet(`
  abs acos adddate addtime aes_decrypt aes_encrypt any_value ascii asin atan atan2 avg bin bin_to_uuid binary bit_and
  bit_count bit_length bit_or bit_xor ceil ceiling char char_length character_length charset coalesce collation columns
  compress concat concat_ws conv convert convert_tz cos count crc32 cume_dist curdate current_date current_time
  current_timestamp current_user curtime database date date_add date_format date_sub datediff datetime day dayname
  dayofmonth dayofweek dayofyear decimal degrees dense_rank div elt exp extract field find_in_set first_value floor format
  from_base64 from_days from_unixtime greatest group_concat grouping hex hour if ifnull inet6_aton inet6_ntoa inet_aton
  inet_ntoa instr is_uuid isnull lag last_day last_value lcase lead least left length ln localtime localtimestamp locate log
  log10 log2 lower lpad ltrim makedate maketime match max md5 microsecond mid min minute mod month monthname now nth_value
  ntile nullif nvl oct octet_length ord percent_rank pi point position pow power quarter quote radians rank regexp
  regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right rlike round row_number rpad rtrim
  schema sec_to_time second session_user sha sha1 sha2 sign sin soundex space sqrt std stddev stddev_pop stddev_samp
  str_to_date strcmp subdate substr substring substring_index subtime sum system_user tan time time_format time_to_sec
  timediff timestamp timestampadd timestampdiff to_base64 to_char to_days to_seconds trim truncate ucase uncompress unhex
  unix_timestamp upper user utc_date utc_time utc_timestamp uuid_to_bin value var_pop var_samp varchar variance version week
  weekday weekofyear xor year yearweek`);

/** Each of these exists with `json_` before it. */
const ofJson = wordSet(`
  array array_append array_insert arrayagg compact contains contains_path depth exists extract insert keys length merge
  merge_patch merge_preserve object objectagg overlaps pretty query quote remove replace search set table type unquote valid
  value`);

/** Sequences, locks and the session's counters change, but they hold no rows. DEFAULT(column) may be any expression. */
const volatile = wordSet(`
  benchmark connection_id default found_rows get_lock is_free_lock is_used_lock last_insert_id lastval
  mysql_query_attribute_string nextval rand random_bytes release_all_locks release_lock row_count setval sleep sys_guid
  sysdate uuid uuid_short uuid_v4 uuid_v7`);

/** A name with a schema is always that of a stored function. */
export const builtIn: Dialect['builtIn'] = (name, schema) => {
  if (schema !== undefined) return undefined;
  if (stable.has(name) || (name.startsWith('json_') && ofJson.has(name.slice('json_'.length))))
    return 'stable';
  return volatile.has(name) ? 'volatile' : undefined;
};
