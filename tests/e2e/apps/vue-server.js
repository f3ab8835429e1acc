import { createSSRApp } from 'vue'
import { renderToString } from 'vue/server-renderer'
import { createRoot } from './vue.js'

export const renderHtml = (props) => renderToString(createSSRApp(createRoot(props)))
