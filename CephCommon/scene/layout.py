"""This module arranges the views: the radiograph at full height, and a column beside it."""

import slicer

WORKSPACE = 2608
"""The layout's number in Slicer, which saved scenes hold."""

_DESCRIPTION = """
<layout type="horizontal" split="true">
  <item splitSize="720"><view class="vtkMRMLSliceNode" singletontag="Red"/></item>
  <item splitSize="280">
    <layout type="vertical">
      <item>
        <view class="vtkMRMLViewNode" singletontag="1">
          <property name="viewlabel" action="default">1</property>
        </view>
      </item>
    </layout>
  </item>
</layout>
"""


def register() -> None:
    """Make the layout known, as it must be before a scene that uses it is loaded."""
    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if node is not None and not node.IsLayoutDescription(WORKSPACE):
        node.AddLayoutDescription(WORKSPACE, _DESCRIPTION)


def arrange() -> None:
    register()
    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if node is not None and node.GetViewArrangement() != WORKSPACE:
        node.RemoveAllMaximizedViewNodes()
        node.SetViewArrangement(WORKSPACE)
        if slicer.app.layoutManager() is not None:  # The views take their sizes only then.
            import qt

            slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)
