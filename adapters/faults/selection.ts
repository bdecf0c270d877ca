import type { Expression } from '../../base/expressions/expression.js';
import { matchesTopic } from '../../rabbitmq/model/topic.js';
import { MessageVariables } from '../../base/messages/message-variables.js';
import { mayBeSameTable } from '../../base/targets.js';
import type { AnyFaultCommand } from '../../schemas/fault-command.js';
import type { FaultEffect, MessageStep } from './behavior.js';

export function isMeantFor(command: AnyFaultCommand, instance: string, component: string): boolean {
  return (command.components?.includes(component) ?? true) && (command.instance ?? instance) === instance;
}

/** Whether the command is about this dependency or, given none, about the broker. */
export const isOnSideOf = ({ dependencies }: AnyFaultCommand, dependency: string | undefined): boolean =>
  dependency === undefined ? dependencies === undefined : (dependencies?.includes(dependency) ?? false);

/** Whether a step matches all the selectors of a command, apart from `where`, which needs the message's body. */
export function matchesSelectors(
  command: AnyFaultCommand,
  { step, identity, row, call }: MessageStep,
): boolean {
  const { table } = command;
  return (
    command.step === step &&
    isOnSideOf(command, call?.dependency) &&
    (!table || (call?.targets ?? []).some((target) => mayBeSameTable(target, table))) &&
    isMeantFor(command, identity.instance, row.component) &&
    (command.from?.includes(row.peer) ?? true) &&
    (command.queue ?? row.queue) === row.queue &&
    (command.routingKey === null || matchesTopic(command.routingKey, row.routingKey))
  );
}

/** If the expression fails on a message, for example because a field is missing, that message does not match. */
export function matchesWhere(where: Expression, { message, codec }: MessageStep): boolean {
  try {
    return message !== undefined && where(new MessageVariables(message, codec)) === true;
  } catch {
    return false;
  }
}

/** A basic.get has exactly one answer, and the client waits for it. It can be neither duplicated nor overtaken. */
export const isAllowedOnGet = ({ copies, hold }: FaultEffect): boolean => copies < 2 && !hold?.behind;

/** With auto-ack, the delivery counts as the ack step too. There is no ack frame, though, so none can be lost. */
export const isAllowedOnAutoAck = ({ copies }: FaultEffect): boolean => copies === 1;

/** Whether the effect comes before the step or keeps it from happening, as opposed to following it. */
export const isBeforeStep = ({ copies, stalls }: FaultEffect): boolean => copies === 0 || stalls === 'before';
