// Nothing here is for steadfetch: this turns off the build's online check for Next updates.
export default { experimental: { agentUpgrade: false } }
