import { expression } from '../files/value-fields.js';
import { messageVariableTypes } from './message-variables.js';

/** The schema of a field in a user's file that holds a condition on a message, such as a fault's `where`. */
export const messageCondition = expression(messageVariableTypes, 'bool');
/** The schema of a field in a user's file that holds an expression which reads a lifecycle key from a message. */
export const messageKey = expression(messageVariableTypes);
