// PostgreSQL's functions that write to no table. One that is missing here only makes its caller a possible write.
import { type Dialect, wordSet } from '../sql/dialect.js';

const stable = wordSet(`
  abs acos age array_agg array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
  array_positions array_prepend array_remove array_replace array_to_json array_to_string array_upper ascii asin atan atan2
  avg bit bit_and bit_length bit_or bool bool_and bool_or btrim cardinality cbrt ceil ceiling char char_length character
  character_length chr coalesce col_description concat concat_ws convert convert_from convert_to corr cos count cume_dist
  current_database current_schema current_schemas current_time current_timestamp date date_bin date_part date_trunc
  daterange decimal decode degrees dense_rank digest div encode enum_range every exp extract first_value float float4
  float8 floor format format_type generate_series generate_subscripts greatest hashtext hashtextextended hmac host
  initcap int2 int4 int4range int8 int8range isempty isfinite json json_array json_arrayagg json_exists json_objectagg
  json_query json_table json_value justify_days justify_hours justify_interval lag last_value lead least left length ln
  localtime localtimestamp log log10 lower lpad ltrim make_date make_interval make_time make_timestamp make_timestamptz
  max md5 min mod mode now nth_value ntile nullif num_nonnulls num_nulls numeric numrange obj_description octet_length
  overlay percent_rank percentile_cont percentile_disc phraseto_tsquery pi plainto_tsquery point position pow power
  quote_ident quote_literal quote_nullable radians rank regexp_count regexp_like regexp_match regexp_matches
  regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right round row_number
  row_to_json rpad rtrim setweight sha224 sha256 sha384 sha512 shobj_description sign similarity sin split_part sqrt
  starts_with statement_timestamp stddev stddev_pop stddev_samp string_agg string_to_array string_to_table strpos substr
  substring sum tan text time timestamp timestamptz timezone to_char to_date to_hex to_json to_jsonb to_number
  to_regclass to_regtype to_timestamp to_tsquery to_tsvector transaction_timestamp translate trim trunc ts_headline
  ts_rank ts_rank_cd tsrange tstzrange unaccent unnest upper uuid uuid_generate_v5 var_pop var_samp varchar variance
  version websearch_to_tsquery width_bucket`);

/** Each of these exists with `json_` or `jsonb_` before it. */
const ofJson = wordSet(`
  agg array_elements array_elements_text array_length build_array build_object each each_text exists extract_path
  extract_path_text insert object object_agg object_keys path_exists path_match path_query path_query_array
  path_query_first populate_record populate_recordset pretty set set_lax strip_nulls to_record to_recordset typeof`);

/** Sequences, locks, settings and notifications change, but they hold no rows. */
const volatile = wordSet(`
  clock_timestamp crypt current_setting currval gen_random_bytes gen_random_uuid gen_salt inet_client_addr
  inet_server_addr inet_server_port lastval nextval random set_config setseed setval timeofday txid_current
  txid_current_snapshot uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 uuidv4 uuidv7`);

/** These store data or run a query that they are given. */
const writing = /^(lo_|lowrite$|query_to_|cursor_to_|ts_stat$|pg_logical_emit_message$)/;
const ofServer =
  /^(_pg_|pg_(get_|stat_|current_|last_|is_|has_|sleep|snapshot_|(try_)?advisory_|\w+_(is_visible|size)$|(notify|typeof|backend_pid|size_pretty|encoding_to_char|postmaster_start_time|(cancel|terminate)_backend)$)|has_\w+_privilege$)/;

export const builtIn: Dialect['builtIn'] = (name, schema) => {
  const isOfCatalog = schema === 'pg_catalog' || schema === 'information_schema';
  if (schema !== undefined && !isOfCatalog) return undefined;
  if (stable.has(name) || (/^jsonb?_/.test(name) && ofJson.has(name.slice(name.indexOf('_') + 1))))
    return 'stable';
  return volatile.has(name) || ofServer.test(name) || (isOfCatalog && !writing.test(name))
    ? 'volatile'
    : undefined;
};
