export { Namespace, Reader, Root, Type, Writer } from 'protobufjs';
