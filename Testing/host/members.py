"""Every Qt, CTK and qMRML member that the product may use. Anything else fails a test.

Add one only after finding it in Qt 5.15's documentation, or as a property, signal, slot or
Q_INVOKABLE in its class's header. A trailing ``()`` marks a method, which a property never is.
"""

MEMBERS = {
    "QObject": "name objectName children()",
    "QWidget": """enabled visible toolTip font styleSheet minimumSize width height layout()
        heightForWidth() setFixedSize() setMinimumSize() setMaximumSize()""",
    "QLayout": "addWidget() leftMargin topMargin rightMargin bottomMargin",
    "QBoxLayout": "addStretch()",
    "QAbstractButton": "text checked",
    "QLabel": "text textFormat wordWrap alignment setPixmap()",
    "QComboBox": "currentIndex addItems() clear()",
    "QLineEdit": "text placeholderText",
    "QAbstractSpinBox": "keyboardTracking specialValueText",
    "QDoubleSpinBox": "value minimum maximum decimals singleStep suffix",
    "QProgressBar": "maximum textVisible",
    "QAbstractItemView": "editTriggers selectionMode selectionBehavior",
    "QTableView": "resizeColumnToContents()",
    "QTableWidget": "rowCount columnCount item() setItem() currentRow() setCurrentCell()",
    "QTableWidgetItem": "text() setText() toolTip() setToolTip()",
    "QTimer": "setSingleShot() start() stop()",
    "QProcess": """setProcessChannelMode() start() state() readAllStandardOutput()
        kill() waitForReadyRead() waitForFinished()""",
    "QFile": "exists() open()",
    "QByteArray": "data()",
    "QPixmap": "fill() setDevicePixelRatio()",
    "QPainter": "setRenderHint() setPen() setBrush() drawLine() drawEllipse() drawText() end()",
    "QUiLoader": "load()",
    "ctkCollapsibleButton": "text collapsed",
    "ctkPathLineEdit": "currentPath filters nameFilters",
    "qMRMLNodeComboBox": """nodeTypes showChildNodeTypes noneEnabled addEnabled removeEnabled
        currentNode() setCurrentNode() setMRMLScene()""",
    "qMRMLCheckableNodeComboBox": "checkedNodes() setCheckState()",
    "qSlicerApplication": """applicationName applicationLogic() layoutManager() testingEnabled()
        processEvents()""",
    "qSlicerLayoutManager": "setLayout() resetThreeDViews()",
    "qSlicerScriptedLoadableModule": """title categories dependencies contributors helpText
        acknowledgementText icon path""",
}

SIGNALS = {
    "QAbstractButton": ("clicked()", "toggled(bool)"),
    "QComboBox": ("currentIndexChanged(int)",),
    "QDoubleSpinBox": ("valueChanged(double)",),
    "QTableWidget": ("itemSelectionChanged()", "cellDoubleClicked(int,int)"),
    "QTimer": ("timeout()",),
    "QProcess": ("readyReadStandardOutput()", "stateChanged(QProcess::ProcessState)"),
    "ctkPathLineEdit": ("currentPathChanged(QString)",),
    "qMRMLNodeComboBox": ("currentNodeChanged(vtkMRMLNode*)",),
    "qMRMLCheckableNodeComboBox": ("checkedNodesChanged()",),
    "qSlicerApplication": ("startupCompleted()", "aboutToQuit()"),
}

STATICS = {
    "Qt": "Checked Unchecked WaitCursor",
    "QApplication": "setOverrideCursor restoreOverrideCursor",
    "QFile": "ReadOnly",
    "QFileDialog": "getExistingDirectory",
    "QMessageBox": "Ok Cancel Yes No Critical Question",
    "QPainter": "Antialiasing",
    "QProcess": "MergedChannels NotRunning",
}
"""Enums, written flat, and static functions."""

VALUES = "QBrush QColor QLineF QPen QPointF QRectF"
"""Classes that may be constructed and handed on, but no more."""
