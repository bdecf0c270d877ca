// testcontainers is built on dockerode, so they go into one bundle.
export { default as Docker } from 'dockerode';
export { GenericContainer, getContainerRuntimeClient, Wait } from 'testcontainers';
