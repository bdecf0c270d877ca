import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../../../base/clock.js';
import { type NodeStatus, nodeStatus } from './node-status.js';

export const statusEveryMs = 100;
const orderTimeoutMs = 60_000;

/** Has a node run the agent once it has booted. */
export const agentArguments = '-run file eval agent.erl';

// Nothing here may ask another node, as rabbit_amqqueue:list and rabbit_node_monitor do. It would hang in a partition.
const script = `
Role = fun(Name) -> case catch ets:lookup(ra_state, Name) of [Row] -> element(2, Row); _ -> none end end,
Queue = fun(Q) ->
  {resource, _, _, Name} = amqqueue:get_name(Q),
  #{name => Name,
    isClassic => amqqueue:get_type(Q) =:= rabbit_classic_queue,
    role => case amqqueue:get_pid(Q) of
      {RaftName, _} -> Role(RaftName);
      Pid when node(Pid) =:= node() -> leader;
      _ -> none
    end}
end,
Queues = fun() ->
  All = case code:ensure_loaded(rabbit_db_queue) of {module, _} -> rabbit_db_queue:get_all(); _ -> ets:tab2list(rabbit_queue) end,
  [Q || Q <- All, amqqueue:get_vhost(Q) =:= <<"/">>]
end,
UsesKhepri = (catch rabbit_feature_flags:is_enabled(khepri_db)),
Applications = [Name || {Name, _, _} <- application:which_applications()],
Status = fun() ->
  #{atMs => os:system_time(millisecond),
    isRunning => rabbit:is_running(),
    applications => Applications,
    peers => length(nodes()),
    isSplit => true =:= (catch mnesia:table_info(schema, disc_copies) -- mnesia:table_info(schema, active_replicas) =/= []),
    alarms => [Kind || {{resource_limit, Kind, _}, _} <- rabbit_alarm:get_alarms()],
    metadataRole => case UsesKhepri of true -> Role(rabbitmq_metadata); _ -> none end,
    queues => lists:map(Queue, Queues())}
end,
Report = fun() ->
  ok = file:write_file("status.new", rabbit_json:encode(Status()), [raw]),
  file:rename("status.new", "status.json")
end,
Obey = fun() -> filelib:is_regular("order.erl") andalso {file:eval("order.erl"), file:delete("order.erl")} end,
Repeat = fun Again(Step, Ms) -> catch Step(), timer:sleep(Ms), Again(Step, Ms) end,
spawn(fun() -> Repeat(Report, ${statusEveryMs}) end),
spawn(fun() -> Repeat(Obey, 25) end).
`;

const stated = (key: string): string => `element(2, application:get_env(rabbit, ${key}))`;

/** These are the calls that `rabbitmqctl` and `rabbitmq-upgrade` make on a node. */
const orders = {
  raiseMemoryAlarm: 'vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1})',
  clearMemoryAlarm: `vm_memory_monitor:set_vm_memory_high_watermark(${stated('vm_memory_high_watermark')})`,
  raiseDiskAlarm: 'rabbit_disk_monitor:set_disk_free_limit(1 bsl 60)',
  clearDiskAlarm: `rabbit_disk_monitor:set_disk_free_limit(${stated('disk_free_limit')})`,
  drain: 'rabbit_maintenance:drain()',
};

/**
 * A few lines of Erlang that run inside a node. They write down its status ten times a second, and carry out orders.
 * Both go through files in the node's folder, which only our user can reach.
 *
 * RabbitMQ's own tools won't do. `rabbitmqctl` takes a second of CPU for each call, and both it and the management API
 * ask the other nodes, so they hang in just the partitions that we want to measure.
 */
export class NodeAgent {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
    writeFileSync(join(folder, 'agent.erl'), script);
  }

  /** The last that it wrote, which is old if the node is frozen or has stopped. */
  get status(): NodeStatus | undefined {
    const path = join(this.#folder, 'status.json');
    return existsSync(path) ? nodeStatus.parse(JSON.parse(readFileSync(path, 'utf8'))) : undefined;
  }

  /** Resolves when the node has carried it out. */
  async order(name: keyof typeof orders, signal: AbortSignal): Promise<void> {
    const path = join(this.#folder, 'order.erl');
    writeFileSync(`${path}.new`, `${orders[name]}.`);
    renameSync(`${path}.new`, path);
    if (await until(() => !existsSync(path), { timeoutMs: orderTimeoutMs, signal })) return;
    rmSync(path, { force: true });
    throw new Error(`the node did not answer for ${orderTimeoutMs / 1000} s`);
  }
}
