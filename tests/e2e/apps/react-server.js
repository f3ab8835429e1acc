import { renderToString } from 'react-dom/server'
import { createApp } from './react.js'

export const renderHtml = (props) => renderToString(createApp(props))
