import { expression } from '../../base/files/value-fields.js';
import { messageVariableTypes } from './message-variables.js';

/** In a user's file: an expression that is true or false of a message. */
export const messageCondition = expression(messageVariableTypes, 'bool');
/** In a user's file: an expression that reads a key from a message. */
export const messageKey = expression(messageVariableTypes);
